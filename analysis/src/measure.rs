//! What a run can measure for each stack, and in which unit.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One kind of cost. Each makes a [`Profile`](crate::costs::Profile) of its own.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// Time on a core, the kernel's part included.
    #[default]
    Cpu,
    /// The part of [`Self::Cpu`] that was spent in the kernel.
    Kernel,
    /// Off-CPU time: blocked.
    Wait,
    /// [`Self::Cpu`] and [`Self::Wait`] together.
    Wall,
    /// Run-queue time: ready to run, but without a core. It is known only for each thread.
    Ready,
    /// The time for which async tasks were suspended, by their chains of awaits.
    Await,
    /// The polls of async tasks that held their thread for long. Only a finding shows it.
    #[serde(rename = "long-poll")]
    LongPoll,
    /// How many blocks were taken from the heap.
    Allocations,
    /// How many bytes were asked for.
    Bytes,
    /// The bytes that were live when the heap was largest.
    Peak,
    /// The bytes that were still live at the end.
    Leaked,
    /// How many blocks were freed before their thread did anything else with the heap.
    Temporary,
}

/// What the amounts of a profile count.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Of time.
    #[default]
    Seconds,
    /// Of memory.
    Bytes,
    /// Whole things, such as allocations.
    Count,
    /// What a firmware's `gmon.out` names, such as `cycles`.
    #[serde(untagged)]
    Other(String),
}

impl Measure {
    /// In the order in which reports list them.
    pub const ALL: &[Self] = &[
        Self::Cpu,
        Self::Kernel,
        Self::Wait,
        Self::Wall,
        Self::Ready,
        Self::Await,
        Self::Allocations,
        Self::Bytes,
        Self::Peak,
        Self::Leaked,
        Self::Temporary,
    ];

    /// Those that `--heap` records.
    pub const HEAP: [Self; 5] =
        [Self::Allocations, Self::Bytes, Self::Peak, Self::Leaked, Self::Temporary];

    /// What a reader calls it: `CPU time`.
    pub fn title(self) -> &'static str {
        match self {
            Self::Cpu => "CPU time",
            Self::Kernel => "Kernel time",
            Self::Wait => "Waiting time",
            Self::Wall => "CPU and waiting time",
            Self::Ready => "Run-queue time",
            Self::Await => "Awaiting time",
            Self::LongPoll => "Time in long polls",
            Self::Allocations => "Allocations",
            Self::Bytes => "Bytes allocated",
            Self::Peak => "Bytes at the peak",
            Self::Leaked => "Bytes still live",
            Self::Temporary => "Temporary allocations",
        }
    }

    /// What follows an amount of it: `0.820s CPU`.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Kernel => "in the kernel",
            Self::Wait => "waiting",
            Self::Wall => "running or waiting",
            Self::Ready => "in the run queue",
            Self::Await => "awaiting",
            Self::LongPoll => "in long polls",
            Self::Allocations => "allocations",
            Self::Bytes => "allocated",
            Self::Peak => "at the peak",
            Self::Leaked => "still live",
            Self::Temporary => "temporary allocations",
        }
    }

    /// What follows an amount that its shares leave out.
    pub(crate) fn idleness(self) -> &'static str {
        if self == Self::Await { "idle" } else { "parked" }
    }

    /// The unit of its amounts, in a run whose clock counts `time`.
    pub(crate) fn unit(self, time: &Unit) -> Unit {
        match self {
            Self::Cpu | Self::Kernel | Self::Wait | Self::Wall | Self::Ready => time.clone(),
            Self::Await | Self::LongPoll => time.clone(),
            Self::Allocations | Self::Temporary => Unit::Count,
            Self::Bytes | Self::Peak | Self::Leaked => Unit::Bytes,
        }
    }

    /// Whether it is a time.
    pub fn is_time(self) -> bool {
        self.unit(&Unit::Seconds) == Unit::Seconds
    }

    /// Whether it is a time of threads, and so rests on samples. All else is exact.
    pub fn is_sampled(self) -> bool {
        self.is_time() && self != Self::Await
    }

    /// Whether it is one of [`Self::HEAP`].
    pub fn is_heap(self) -> bool {
        Self::HEAP.contains(&self)
    }

    /// Whether it is off-CPU time: an event of it lasts, where one of CPU time is a sample.
    pub fn is_off_cpu(self) -> bool {
        matches!(self, Self::Wait | Self::Ready | Self::Await)
    }

    /// Whether it is how much is held at one moment, so that parts of a run do not add up to it.
    pub fn is_level(self) -> bool {
        matches!(self, Self::Peak | Self::Leaked)
    }

    /// Whether each of its samples is one signal of the run's clock.
    pub(crate) fn is_clocked(self) -> bool {
        self == Self::Cpu
    }

    /// Whether it is known by stack, and not only by thread.
    pub(crate) fn has_stacks(self) -> bool {
        self != Self::Ready
    }

    /// What a share of it is a share of: "of the time".
    pub(crate) fn noun(self) -> &'static str {
        match self.unit(&Unit::Seconds) {
            Unit::Count => "allocations",
            Unit::Bytes => "bytes",
            _ => "time",
        }
    }

    /// Whether [`Self::Kernel`] is a part of it.
    pub(crate) fn includes_kernel(self) -> bool {
        self.parts().contains(&Self::Cpu)
    }

    /// The recorded measures that add up to it.
    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::Wall => &[Self::Cpu, Self::Wait],
            recorded => std::slice::from_ref(recorded),
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Measure {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

impl Unit {
    pub(crate) const SECONDS: &str = "seconds";

    /// The unit of a clock that calls it `name`.
    pub(crate) fn of_clock(name: &str) -> Self {
        if name == Self::SECONDS { Self::Seconds } else { Self::Other(name.to_owned()) }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
