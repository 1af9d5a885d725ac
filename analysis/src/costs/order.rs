//! `--sort`: which rows come first.

use super::{FunctionId, Line, Order, Profile};

impl Order {
    fn key(self, self_amount: f64, total_amount: f64, calls: Option<u64>) -> f64 {
        match self {
            Self::SelfAmount => self_amount,
            Self::TotalAmount => total_amount,
            Self::Calls => calls.map_or(-1.0, |calls| calls as f64),
        }
    }
}

impl Profile {
    /// Puts its functions and lines in `order`. Equals keep the order that they had.
    pub fn sort(&mut self, order: Order) {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.functions).into_iter().enumerate());
        rows.sort_by(|(_, one), (_, other)| {
            let [one, other] =
                [one, other].map(|it| order.key(it.self_amount, it.total_amount, it.calls));
            other.total_cmp(&one)
        });
        let mut ids: Vec<FunctionId> = vec![0; rows.len()];
        rows.iter().enumerate().for_each(|(id, &(earlier, _))| ids[earlier] = id);
        self.functions = rows.into_iter().map(|(_, function)| function).collect();

        for arc in &mut self.arcs {
            (arc.caller, arc.callee) = (ids[arc.caller], ids[arc.callee]);
        }
        self.arcs.sort_unstable_by_key(|arc| (arc.caller, arc.callee));
        for frame in self.stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            frame.function = ids[frame.function];
        }
        for line in &mut self.lines {
            line.function = ids[line.function];
            line.calls.iter_mut().for_each(|call| call.callee = ids[call.callee]);
            line.calls.sort_unstable_by_key(|call| call.callee);
        }
        let key = |line: &Line| {
            let calls = line.calls.iter().filter_map(|call| call.calls).reduce(u64::saturating_add);
            order.key(line.self_amount, line.total_amount, calls)
        };
        self.lines.sort_by(|one, other| key(other).total_cmp(&key(one)));
        self.order = Some(order);
    }
}
