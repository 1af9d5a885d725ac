use super::*;
use crate::costs::Function;
use crate::finding::{self, Code};

fn function(name: &str, calls: u64, self_amount: f64) -> Function {
    Function { name: name.into(), calls: Some(calls), self_amount, ..Function::default() }
}

/// A run in which `main` calls `work`.
fn healthy() -> Trial {
    let functions = vec![function("work", 1_000, 0.9), function("main", 1, 0.1)];
    Trial {
        profile: Profile { amount: 1.0, functions, ..Profile::default() },
        behaviour: Some(Behaviour::default()),
        ..Trial::default()
    }
}

fn only_main() -> Trial {
    let mut trial = healthy();
    let printf = Function { is_library: true, ..function("printf", 1, 0.0) };
    trial.profile.functions = vec![function("main", 1, 1.0), printf];
    trial
}

fn warned(code: Code, trial: Trial) -> Trial {
    let level = finding::Level::Warning;
    let finding =
        Finding { code, level, message: "seen".into(), help: "act".into(), functions: vec![] };
    Trial { findings: vec![finding], ..trial }
}

fn behaving(behaviour: Behaviour) -> Trial {
    Trial { behaviour: Some(behaviour), ..healthy() }
}

fn sweep<const N: usize>(trials: [(&str, Trial); N]) -> Sweep {
    let level = |(name, trial): (&str, Trial)| Level {
        name: name.into(),
        attempt: Attempt::Ran(Box::new(trial)),
        no_inline: None,
    };
    Sweep { levels: trials.map(level).into() }
}

fn recommended(sweep: &Sweep) -> Option<&str> {
    sweep.recommended().map(|level| level.name.as_str())
}

fn plain(sweep: &Sweep, width: Option<usize>) -> String {
    let styles = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    styles.replace_all(&text::render(sweep, None, width), "").into_owned()
}

#[test]
fn the_highest_level_wins_in_any_order_and_size_levels_rank_below_2() {
    assert_eq!(
        recommended(&sweep([("2", healthy()), ("s", healthy()), ("0", healthy())])),
        Some("2")
    );
    assert_eq!(
        recommended(&sweep([("s", healthy()), ("z", healthy()), ("1", healthy())])),
        Some("s")
    );
}

#[test]
fn few_samples_do_not_spoil_a_level() {
    let sweep = sweep([("0", healthy()), ("3", warned(Code::FewSamples, healthy()))]);
    assert_eq!(recommended(&sweep), Some("3"));
}

#[test]
fn a_cured_retry_is_not_the_recommendation() {
    let mut sweep = sweep([("1", healthy()), ("2", warned(Code::Inlined, only_main()))]);
    assert!(sweep.is_worth_a_retry(&sweep.levels[1].attempt));
    sweep.levels[1].no_inline = Some(Attempt::Ran(Box::new(healthy())));
    assert_eq!(recommended(&sweep), Some("1"));
    assert!(plain(&sweep, None).contains("With inlining off, -O2 is informative"));
}

#[test]
fn deleted_work_gets_no_retry_and_its_functions_are_gone() {
    let sweep = sweep([("0", healthy()), ("2", warned(Code::OptimizedAway, only_main()))]);
    assert!(!sweep.is_worth_a_retry(&sweep.levels[1].attempt));
    let text = plain(&sweep, None);
    let row = text.lines().find(|line| line.starts_with("work")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["work", "1,000", "(90.0%)", "gone"]);
}

#[test]
fn a_level_that_lost_every_call_is_not_recommended_even_without_a_warning() {
    let inlined_into = BTreeMap::from([("work".into(), "main".into())]);
    let sweep = sweep([("0", healthy()), ("2", Trial { inlined_into, ..only_main() })]);
    assert_eq!(recommended(&sweep), Some("0"));
    assert_eq!(sweep.verdict(&sweep.levels[1].attempt), Verdict::Spoiled(Code::Inlined));
    assert!(plain(&sweep, None).contains("inlined into main"));
}

#[test]
fn every_column_has_all_of_its_levels_time() {
    let inlined_into = BTreeMap::from([("work".into(), "main".into())]);
    let mut optimized = Trial { inlined_into, ..only_main() };
    let copy = Function { calls: None, inlined: true, ..function("work", 0, 0.96) };
    optimized.profile.functions = vec![copy, function("tiny", 1, 0.04), function("main", 1, 0.0)];
    let text = plain(&sweep([("0", healthy()), ("2", optimized)]), None);
    let row = |label| text.lines().find(|line| line.starts_with(label)).unwrap();
    assert!(row("work").ends_with("inlined into main (96.0%)"), "{text}");
    assert!(row("all others").ends_with(" (4.0%)"), "{text}");
}

#[test]
fn a_crash_at_one_level_is_pointed_out_but_one_status_at_all_levels_spoils_none() {
    let ending = |ending| behaving(Behaviour { ending, ..Behaviour::default() });
    let crash = sweep([("0", healthy()), ("2", ending(Ending::Signalled(11)))]);
    assert_eq!(recommended(&crash), Some("0"));
    assert!(plain(&crash, None).contains("-O2 was killed by signal 11, but -O0 exited with 0"));

    let steady = sweep([("0", ending(Ending::Exited(7))), ("2", ending(Ending::Exited(7)))]);
    assert_eq!(recommended(&steady), Some("2"));
    assert!(!plain(&steady, None).contains("undefined behaviour"));
}

#[test]
fn levels_that_do_not_fit_a_terminal_move_to_a_second_table() {
    let sweep = sweep(RANKING.map(|name| (name, healthy())));
    let text = plain(&sweep, Some(70));
    let rows: Vec<_> = text.lines().filter(|line| line.starts_with("work")).collect();
    assert_eq!(rows.iter().map(|row| row.matches("1,000").count()).collect::<Vec<_>>(), [3, 3]);
    assert!(rows.iter().all(|row| row.len() <= 70));
}
