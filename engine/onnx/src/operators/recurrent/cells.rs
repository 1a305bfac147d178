//! One step of each recurrent operator. Every tensor is [directions, batch, width].

use std::ops::Range;

use vkreduce_api::Result;
use vkreduce_graph::Function::*;
use vkreduce_graph::Tensor;
use vkreduce_tensor::{invalid, unsupported};

use crate::call::Call;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rnn,
    Gru,
    Lstm,
}

impl Kind {
    /// How many sets of weights lie side by side.
    pub fn gates(self) -> u64 {
        match self {
            Self::Rnn => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// The hidden one comes first.
    pub fn states(self) -> usize {
        if self == Self::Lstm { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Sigmoid,
    Tanh,
    Relu,
}

impl Activation {
    /// Those of a node, which its directions must share.
    pub fn all_of(call: &Call, kind: Kind, directions: u64) -> Result<Vec<Self>> {
        let usual: &[Self] = match kind {
            Kind::Rnn => &[Self::Tanh],
            Kind::Gru => &[Self::Sigmoid, Self::Tanh],
            Kind::Lstm => &[Self::Sigmoid, Self::Tanh, Self::Tanh],
        };
        let Some(attribute) = call.attribute("activations") else { return Ok(usual.to_vec()) };
        let named = |name: &Vec<u8>| match &name.to_ascii_lowercase()[..] {
            b"sigmoid" => Ok(Self::Sigmoid),
            b"tanh" => Ok(Self::Tanh),
            b"relu" => Ok(Self::Relu),
            _ => unsupported!(
                "its activation is `{}`: use Sigmoid, Tanh or Relu",
                String::from_utf8_lossy(name)
            ),
        };
        let all = attribute.strings.iter().map(named).collect::<Result<Vec<_>>>()?;
        // An RNN's default names two, whatever its direction.
        let (needed, may_have) = (directions as usize * usual.len(), 2 * usual.len());
        if all.len() != needed && all.len() != may_have {
            invalid!("it has {} activations, and needs {needed}", all.len());
        }
        if all[usual.len()..needed] != all[..needed - usual.len()] {
            unsupported!("its two directions have different activations");
        }
        Ok(all[..usual.len()].to_vec())
    }

    fn of(self, call: &mut Call, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Sigmoid => call.apply(Sigmoid, &[x]),
            Self::Tanh => call.apply(Tanh, &[x]),
            Self::Relu => call.apply_with(Max, x, 0.0),
        }
    }
}

/// What all the steps of a node share.
pub struct Cell {
    pub kind: Kind,
    /// The width of a state, and of a gate.
    pub hidden: u64,
    /// The right factor of the hidden state.
    pub weights: Tensor,
    /// Whether a GRU's reset gate applies to that product, and not to the state.
    pub resets_the_product: bool,
    /// What is then added to the candidate's part of the product first. Every other bias comes with the input.
    pub bias_before_reset: Option<Tensor>,
    /// An LSTM's, for its input, output and forget gates.
    pub peepholes: Option<Tensor>,
    /// In the order of the specification.
    pub activations: Vec<Activation>,
    /// The bound of what a gate's activation is given.
    pub clip: Option<f64>,
}

impl Cell {
    /// The next states. `given` is the step's input, times its weights and with its bias.
    pub fn step(&self, call: &mut Call, given: &Tensor, states: &[Tensor]) -> Result<Vec<Tensor>> {
        match self.kind {
            Kind::Rnn => {
                let sums = self.sums(call, given, &states[0], 0..1)?;
                Ok(vec![self.activated(call, 0, sums)?])
            }
            Kind::Gru => Ok(vec![self.gru(call, given, &states[0])?]),
            Kind::Lstm => self.lstm(call, given, &states[0], &states[1]),
        }
    }

    /// Some gates of a tensor that has them side by side.
    fn part(&self, call: &mut Call, all: &Tensor, gates: Range<u64>) -> Result<Tensor> {
        call.slice(all, 2, gates.start * self.hidden, (gates.end - gates.start) * self.hidden, 1)
    }

    /// A state's share of some gates.
    fn recurrence(&self, call: &mut Call, state: &Tensor, gates: Range<u64>) -> Result<Tensor> {
        let weights = self.part(call, &self.weights, gates.clone())?;
        call.product(state, &weights, state.dtype)
    }

    /// The same with the input's share.
    fn sums(&self, call: &mut Call, given: &Tensor, state: &Tensor, gates: Range<u64>) -> Result<Tensor> {
        let (of_state, of_input) =
            (self.recurrence(call, state, gates.clone())?, self.part(call, given, gates)?);
        call.apply(Add, &[&of_state, &of_input])
    }

    fn activated(&self, call: &mut Call, activation: usize, mut sum: Tensor) -> Result<Tensor> {
        if let Some(bound) = self.clip {
            sum = call.apply_with(Max, &sum, -bound)?;
            sum = call.apply_with(Min, &sum, bound)?;
        }
        self.activations[activation].of(call, &sum)
    }

    fn gru(&self, call: &mut Call, given: &Tensor, hidden: &Tensor) -> Result<Tensor> {
        const UPDATE: Range<u64> = 0..1;
        const RESET: Range<u64> = 1..2;
        const CANDIDATE: Range<u64> = 2..3;
        let gates = if self.resets_the_product { CANDIDATE.end } else { RESET.end };
        let of_state = self.recurrence(call, hidden, 0..gates)?;
        let mut gate = |gate: Range<u64>| {
            let (of_state, of_input) =
                (self.part(call, &of_state, gate.clone())?, self.part(call, given, gate)?);
            let sum = call.apply(Add, &[&of_state, &of_input])?;
            self.activated(call, 0, sum)
        };
        let (update, reset) = (gate(UPDATE)?, gate(RESET)?);
        let sum = if self.resets_the_product {
            let (mut of_state, of_input) =
                (self.part(call, &of_state, CANDIDATE)?, self.part(call, given, CANDIDATE)?);
            if let Some(bias) = &self.bias_before_reset {
                of_state = call.apply(Add, &[&of_state, bias])?;
            }
            let kept = call.apply(Multiply, &[&reset, &of_state])?;
            call.apply(Add, &[&kept, &of_input])?
        } else {
            let kept = call.apply(Multiply, &[&reset, hidden])?;
            self.sums(call, given, &kept, CANDIDATE)?
        };
        let (candidate, rest) = (self.activated(call, 1, sum)?, complement(call, &update)?);
        sum_of_products(call, [&rest, &candidate], [&update, hidden])
    }

    fn lstm(&self, call: &mut Call, given: &Tensor, hidden: &Tensor, memory: &Tensor) -> Result<Vec<Tensor>> {
        const INPUT: Range<u64> = 0..1;
        const OUTPUT: Range<u64> = 1..2;
        const FORGET: Range<u64> = 2..3;
        const CANDIDATE: Range<u64> = 3..4;
        let sums = self.sums(call, given, hidden, 0..CANDIDATE.end)?;
        let gate = |call: &mut Call, gate: Range<u64>, memory: &Tensor| {
            let mut sum = self.part(call, &sums, gate.clone())?;
            if let Some(peepholes) = &self.peepholes {
                let weights = self.part(call, peepholes, gate)?;
                let seen = call.apply(Multiply, &[&weights, memory])?;
                sum = call.apply(Add, &[&sum, &seen])?;
            }
            self.activated(call, 0, sum)
        };
        let input = gate(call, INPUT, memory)?;
        let forget = if call.flag("input_forget", false)? {
            complement(call, &input)
        } else {
            gate(call, FORGET, memory)
        }?;
        let candidate = self.part(call, &sums, CANDIDATE)?;
        let candidate = self.activated(call, 1, candidate)?;
        let memory = sum_of_products(call, [&forget, memory], [&input, &candidate])?;
        let (output, shown) = (gate(call, OUTPUT, &memory)?, self.activations[2].of(call, &memory)?);
        Ok(vec![call.apply(Multiply, &[&output, &shown])?, memory])
    }
}

/// 1 less a gate.
fn complement(call: &mut Call, gate: &Tensor) -> Result<Tensor> {
    let one = call.scalar(gate.dtype, 1.0)?;
    call.apply(Subtract, &[&one, gate])
}

fn sum_of_products(call: &mut Call, first: [&Tensor; 2], second: [&Tensor; 2]) -> Result<Tensor> {
    let (first, second) = (call.apply(Multiply, &first)?, call.apply(Multiply, &second)?);
    call.apply(Add, &[&first, &second])
}
