//! Ends at once, so that a run's time is all the tool's.

fn main() {
    println!("done");
}
