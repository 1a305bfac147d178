//! What the table says of one operator.

use vkreduce_api::Result;
use vkreduce_graph::Tensor;

use crate::call::Call;

/// What an operator needs of an input.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Elements,
    /// They decide the shape of its results.
    ElementsOnHost,
    /// Only the type and the shape.
    Form,
}

/// Stands for any number of inputs.
pub const MANY: usize = usize::MAX;

#[derive(Debug)]
pub struct Operator {
    pub name: &'static str,
    pub most_inputs: usize,
    /// Those of all its opsets, with spaces between them.
    pub attributes: &'static str,
    pub build: fn(&mut Call) -> Result<Tensor>,
    on_host: &'static [usize],
    form_only: Option<usize>,
    /// The input whose presence says that a node has a cache, if it can have one.
    pub cache: Option<usize>,
    pub lengths: Option<LengthInputs>,
    /// Whether its results are data even where they decide shapes, and so are never computed on the host for those.
    pub gives_data: bool,
    /// Whether its nodes grow with an extent of its first input, so that each new shape is slow to plan.
    pub is_written_out: bool,
    /// What it computes of its inputs to find its shape. It is given that, on the host, as an input after its last.
    pub question: Option<fn(&mut Call) -> Result<Tensor>>,
}

/// The inputs of an operator whose cache has room to spare, and that is told on the device how much of it is filled.
#[derive(Clone, Copy, Debug)]
pub struct LengthInputs {
    /// What tells it so.
    pub on_device: usize,
    /// The greatest length, on the host. Any between the new tokens and the room gives the same results.
    pub total: usize,
    /// The keys and the values, whose third axis is the room.
    pub pasts: [usize; 2],
    /// With this input, the total must be exact.
    pub needs_exact_total: usize,
}

pub const fn operator(
    name: &'static str,
    most_inputs: usize,
    attributes: &'static str,
    build: fn(&mut Call) -> Result<Tensor>,
) -> Operator {
    Operator {
        name,
        most_inputs,
        attributes,
        build,
        on_host: &[],
        form_only: None,
        cache: None,
        lengths: None,
        gives_data: false,
        is_written_out: false,
        question: None,
    }
}

impl Operator {
    pub const fn with_inputs_on_host(self, on_host: &'static [usize]) -> Self {
        Self { on_host, ..self }
    }

    pub const fn with_only_the_form_of(self, input: usize) -> Self {
        Self { form_only: Some(input), ..self }
    }

    pub const fn with_a_cache_in(self, input: usize) -> Self {
        Self { cache: Some(input), ..self }
    }

    pub const fn with_lengths(self, lengths: LengthInputs) -> Self {
        Self { lengths: Some(lengths), ..self }
    }

    pub const fn giving_data(self) -> Self {
        Self { gives_data: true, ..self }
    }

    pub const fn written_out(self) -> Self {
        Self { is_written_out: true, ..self }
    }

    pub const fn with_a_question(self, question: fn(&mut Call) -> Result<Tensor>) -> Self {
        Self { question: Some(question), ..self }
    }

    pub fn need_of(&self, input: usize) -> Need {
        match input {
            _ if self.on_host.contains(&input) => Need::ElementsOnHost,
            _ if self.form_only == Some(input) => Need::Form,
            _ => Need::Elements,
        }
    }
}
