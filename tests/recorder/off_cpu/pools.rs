//! Only a pool's own idle loop is set apart.

use super::*;

#[track_caller]
fn assert_kind(stacks: &Stacks, function: &str, kind: &str) {
    let stack = stacks.main_with(function);
    assert!(stack.ends_with(&format!(";[{kind}]")), "{stack}");
    assert!(stacks.with(function).all(|(stack, _)| !stack.ends_with("[parked]")), "{function}");
}

#[test]
fn clients_that_queue_at_a_semaphore_or_a_barrier_are_not_idle() {
    let scratch = scene("queues");
    let stacks = Stacks::waits(&scratch);
    assert_kind(&stacks, "acquire", "condition");
    assert_kind(&stacks, "meet", "condition");
    assert!(rows(&scratch, "").iter().all(|row| row[SHARE] != "-"));
    assert!(!scratch.read("run/run.json").contains("parked"));
}

#[test]
fn idle_openmp_workers_are_set_apart_in_the_table_and_kept_in_exports() {
    let scratch = fixtures();
    compile(&scratch, "gcc -fopenmp", "openmp");
    scratch.sh(&format!("OMP_WAIT_POLICY=passive {RECORD} -- ./openmp"));
    let stacks = Stacks::waits(&scratch);
    assert!(stacks.seconds("[parked]") > stacks.seconds("serial_part"), "{:#?}", stacks.0);
    // The first thread has a stack of its own, and any place in the queue.
    let queueing =
        stacks.with("in_turn._omp_fn.0").filter(|(stack, _)| !stack.ends_with("[sleep]"));
    let (in_lock, others): (Vec<_>, Vec<_>) = queueing.partition(|it| it.0.ends_with("[lock]"));
    assert!(in_lock.iter().map(|it| it.1).sum::<f64>() > 0.3, "{:#?}", stacks.0);
    assert!(others.iter().all(|(stack, _)| !stack.ends_with("[parked]")), "{others:#?}");
    let rows = rows(&scratch, "");
    assert_eq!([&rows.last().unwrap()[SHARE], &rows.last().unwrap()[KIND]], ["-", "parked"]);
    scratch.sh("cargo-gprof report run --measure wait").prints("3 threads spent parked");
}

#[test]
fn rusts_pools_are_idle_only_where_none_of_the_users_code_waits() {
    let scratch = fixtures();
    let manifest = "--locked --manifest-path ledger/Cargo.toml";
    scratch.sh(&format!("cargo gprof run {manifest} --out run --example pools"));
    let stacks = Stacks::waits(&scratch);
    assert_kind(&stacks, "pools::produce", "condition");
    assert_kind(&stacks, "pools::blocking_handler", "condition");
    let of_threadpool = stacks.0.iter().filter(|(stack, _)| stack.contains("threadpool::spawn"));
    let (parked, others): (Vec<_>, Vec<_>) =
        of_threadpool.partition(|(stack, _)| stack.ends_with("[parked]"));
    assert!(parked.len() >= 2 && others.iter().all(|it| it.1 < 0.1), "{:#?}", stacks.0);
}
