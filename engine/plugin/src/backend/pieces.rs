//! Plans a decoder for Vulkan piece by piece, and keeps the pieces' plans. A new length then plans only what it changes.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use vkreduce_api::Result;
use vkreduce_graph::link::{Linker, Place};
use vkreduce_graph::vulkan::Plan;
use vkreduce_graph::{Graph, Target};
use vkreduce_onnx::{Given, Model, Piece};
use vkreduce_vulkan::Context;

use super::lock::lock;
use super::rest::Rest;

/// For each piece: enough for a few lengths of prompt, and for a token.
const KEPT_PLANS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// Makes a plan of a graph with so many inputs.
pub type Planner<'a> = &'a dyn Fn(Graph, usize) -> Result<Plan>;

struct Planned {
    plan: Plan,
    /// One for each of the piece's outputs.
    outputs: Vec<Given>,
}

type Kept = Mutex<LruCache<Vec<Option<Given>>, Arc<Planned>>>;

/// A rest, and the plans that it was linked from. While it holds those, no others can have their addresses.
struct Linked {
    rest: Arc<Rest>,
    _plans: Vec<Arc<Planned>>,
}

pub struct Pieces {
    all: Vec<Piece>,
    /// For each piece. Twins use the first one's.
    kept: Vec<Kept>,
    labels: Vec<Vec<String>>,
    /// By the addresses of their plans.
    linked: Mutex<LruCache<Vec<usize>, Linked>>,
}

impl Pieces {
    /// `None` for a model that is planned whole.
    pub fn of(model: &Model) -> Option<Self> {
        let all = Some(model.pieces()).filter(|all| !all.is_empty())?;
        let kept = all.iter().map(|_| Mutex::new(LruCache::new(KEPT_PLANS))).collect();
        Some(Self {
            labels: all.iter().map(|piece| model.labels_in(piece)).collect(),
            all,
            kept,
            linked: Mutex::new(LruCache::new(KEPT_PLANS)),
        })
    }

    fn planned(
        &self,
        model: &Model,
        piece: &Piece,
        mut inputs: Vec<Option<Given>>,
        target: Target,
        planner: Planner,
    ) -> Result<Arc<Planned>> {
        model.round_length_up(piece, &mut inputs);
        let kept = || lock(&self.kept[piece.twin]);
        if let Some(planned) = kept().get(&inputs) {
            return Ok(planned.clone());
        }
        let (graph, outputs) = model.trace_piece(&self.all[piece.twin], &inputs, target)?;
        let planned = Arc::new(Planned { plan: planner(graph, inputs.len())?, outputs });
        kept().put(inputs, planned.clone());
        Ok(planned)
    }

    /// A message of a piece's twin, with the piece's own names.
    fn reworded(&self, number: usize, text: &str) -> String {
        let twin = self.all[number].twin;
        let mut names = self.labels[twin].iter().zip(&self.labels[number]).filter(|_| twin != number);
        let renamed = |(theirs, own): (&String, &String)| match text.strip_suffix(theirs) {
            Some(start) => Some([start, own].concat()),
            None => text.strip_prefix(theirs).map(|end| [own, end].concat()),
        };
        names.find_map(renamed).unwrap_or_else(|| text.into())
    }

    /// The plan of each piece.
    fn plan_each(
        &self,
        model: &Model,
        inputs: &[Option<Given>],
        target: Target,
        planner: Planner,
    ) -> Result<Vec<Arc<Planned>>> {
        let given = (0..)
            .zip(inputs)
            .filter_map(|(number, given)| Some((model.value_of_input(number), given.clone()?)));
        let (mut values, mut plans) = (HashMap::<_, _>::from_iter(given), Vec::new());
        for (number, piece) in self.all.iter().enumerate() {
            let given = piece.inputs.iter().map(|value| values.get(value).cloned()).collect();
            let planned = self.planned(model, piece, given, target, planner).map_err(|mut error| {
                error.message = self.reworded(number, &error.message);
                error
            })?;
            values
                .extend(piece.outputs.iter().map(|handed| handed.value).zip(planned.outputs.iter().cloned()));
            plans.push(planned);
        }
        Ok(plans)
    }

    /// Joins the plans from `first` on. The earlier ones only get the places of their outputs, which are always the same.
    fn link(
        &self,
        model: &Model,
        inputs: &[Option<Given>],
        plans: &[Arc<Planned>],
        first: usize,
    ) -> Result<Plan> {
        let present = (0..inputs.len()).filter(|&number| inputs[number].is_some());
        let mut places = HashMap::<_, _>::from_iter(
            present.map(|number| (model.value_of_input(number), Place::Input(number))),
        );
        let mut linker = Linker::new(inputs.len());
        for (number, (piece, planned)) in self.all.iter().zip(plans).enumerate() {
            let from = Vec::from_iter(
                piece.inputs.iter().map(|value| places.get(value).copied().unwrap_or(Place::Nowhere)),
            );
            let mut to = Vec::new();
            for (handed, given) in piece.outputs.iter().zip(&planned.outputs) {
                let place = match (handed.output, &given.values) {
                    (Some(output), _) => Place::Output(output),
                    (None, Some(_)) => continue,
                    (None, None) => {
                        linker.take(given.shape.iter().product::<u64>() * given.dtype.size() as u64)?
                    }
                };
                to.push(place);
                places.insert(handed.value, place);
            }
            if number >= first {
                linker.append(&planned.plan, &from, &to, &|text| self.reworded(number, text))?;
            }
            piece
                .finished
                .iter()
                .filter_map(|value| places.remove(value))
                .for_each(|place| linker.give_back(place));
        }
        Ok(linker.finish())
    }

    /// The prologue's program, the rest, and the model's outputs. The steps and the outline are those of the whole.
    pub fn plan(
        &self,
        context: &Arc<Context>,
        model: &Model,
        inputs: &[Option<Given>],
        planner: Planner,
    ) -> Result<(Plan, Arc<Rest>, Vec<Given>)> {
        let plans = self.plan_each(model, inputs, Target::of(&context.limits), planner)?;
        let (mut prologue, later) = (self.link(model, inputs, &plans[..1], 0)?, &plans[1..]);
        let linked = || lock(&self.linked);
        let addresses = Vec::from_iter(later.iter().map(|planned| Arc::as_ptr(planned).addr()));
        let kept = linked().get(&addresses).map(|kept| kept.rest.clone());
        let rest = match kept {
            Some(rest) => rest,
            None => {
                let rest = Arc::new(Rest::new(context, self.link(model, inputs, &plans, 1)?)?);
                linked().put(addresses, Linked { rest: rest.clone(), _plans: later.to_vec() });
                rest
            }
        };
        rest.describe_after(&mut prologue);
        let handed = self
            .all
            .iter()
            .zip(&plans)
            .flat_map(|(piece, planned)| piece.outputs.iter().zip(&planned.outputs));
        let outputs =
            BTreeMap::from_iter(handed.filter_map(|(handed, given)| Some((handed.output?, given.clone()))));
        Ok((prologue, rest, outputs.into_values().collect()))
    }
}
