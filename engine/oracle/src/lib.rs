//! What each operator should give, in plain float64 and exact integers, with the error that docs/results.md allows.
//! It shares no code with the planner or the kernels. The tests and the benchmark check results against it.

#![forbid(unsafe_code)]

mod exact;
mod expected;
mod indexing;
mod oracle;
mod precision;
mod real;
mod rules;
mod scans;
mod selections;

pub use expected::Expected;
pub use indexing::Placement;
pub use oracle::Oracle;
use rules::{Reduction, Rule, rule_of};
use vkreduce_api::{Operator, Slot, Type};

impl Oracle<'_> {
    /// Every element that is written, of every output.
    pub fn all(&self) -> impl Iterator<Item = Expected> {
        (0..self.reductions()).flat_map(|reduction| self.expect(reduction))
    }

    /// The output elements that one reduction gives.
    pub fn expect(&self, reduction: usize) -> Vec<Expected> {
        let (descriptor, input) = (self.descriptor, self.arrays[&Slot::Input].dtype());
        let gives_floats = descriptor.views.get(&Slot::Output).is_some_and(|output| output.dtype.is_float());
        let is_mean_of_bool = input == Type::Bool && descriptor.operator == Operator::Average;
        let is_float = input.is_float() || gives_floats || is_mean_of_bool;
        let reduce = |rule| {
            if is_float { real::reduce(self, rule, reduction) } else { exact::reduce(self, rule, reduction) }
        };
        match rule_of(descriptor.operator) {
            Rule::Arg => exact::arg(self, reduction),
            Rule::Reduction(rule) => vec![reduce(rule)],
            Rule::MinMax => {
                vec![reduce(Reduction::Min), Expected { slot: Slot::Maximum, ..reduce(Reduction::Max) }]
            }
            Rule::Normalization(rule) => real::normalize(self, rule, reduction),
            Rule::TopK => selections::top_k(self, reduction),
            Rule::Scan(rule) => scans::running(self, rule, reduction),
            Rule::Compaction => scans::compaction(self, reduction),
            Rule::Histogram => selections::histogram(self, reduction),
        }
    }
}
