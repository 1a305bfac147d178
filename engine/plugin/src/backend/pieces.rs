//! Plans a decoder for Vulkan piece by piece, and keeps the pieces' plans. A new length then plans only what it changes.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;
use vkreduce_api::Result;
use vkreduce_graph::link::{Linker, Place};
use vkreduce_graph::vulkan::Plan;
use vkreduce_graph::{Graph, Target};
use vkreduce_onnx::{Given, Model, Piece};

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

pub struct Pieces {
    all: Vec<Piece>,
    /// For each piece. Twins use the first one's.
    kept: Vec<Kept>,
    labels: Vec<Vec<String>>,
}

impl Pieces {
    /// `None` for a model that is planned whole.
    pub fn of(model: &Model) -> Option<Self> {
        let all = Some(model.pieces()).filter(|all| !all.is_empty())?;
        let kept = all.iter().map(|_| Mutex::new(LruCache::new(KEPT_PLANS))).collect();
        Some(Self { labels: all.iter().map(|piece| model.labels_in(piece)).collect(), all, kept })
    }

    fn planned(
        &self,
        model: &Model,
        piece: &Piece,
        inputs: Vec<Option<Given>>,
        target: Target,
        planner: Planner,
    ) -> Result<Arc<Planned>> {
        let kept = || self.kept[piece.twin].lock().unwrap_or_else(PoisonError::into_inner);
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

    /// The plan of the whole, and its outputs.
    pub fn plan(
        &self,
        model: &Model,
        inputs: &[Option<Given>],
        target: Target,
        planner: Planner,
    ) -> Result<(Plan, Vec<Given>)> {
        let (mut linker, mut values, mut outputs) = (Linker::new(inputs.len()), HashMap::new(), Vec::new());
        for (number, given) in inputs.iter().enumerate() {
            values.extend(
                given.clone().map(|given| (model.value_of_input(number), (given, Place::Input(number)))),
            );
        }
        for (number, piece) in self.all.iter().enumerate() {
            let read = |value| {
                values.get(value).map_or((None, Place::Nowhere), |(given, place): &(Given, _)| {
                    (Some(given.clone()), *place)
                })
            };
            let (given, from): (Vec<_>, Vec<_>) = piece.inputs.iter().map(read).unzip();
            let planned = self.planned(model, piece, given, target, planner).map_err(|mut error| {
                error.message = self.reworded(number, &error.message);
                error
            })?;
            let mut to = Vec::new();
            for (handed, given) in piece.outputs.iter().zip(&planned.outputs) {
                let place = match (handed.output, &given.values) {
                    (Some(output), _) => Some(Place::Output(output)),
                    (None, Some(_)) => None,
                    (None, None) => {
                        Some(linker.take(given.shape.iter().product::<u64>() * given.dtype.size() as u64)?)
                    }
                };
                to.extend(place);
                outputs.extend(handed.output.map(|output| (output, given.clone())));
                values.insert(handed.value, (given.clone(), place.unwrap_or(Place::Nowhere)));
            }
            linker.append(&planned.plan, &from, &to, &|text| self.reworded(number, text))?;
            piece
                .finished
                .iter()
                .filter_map(|value| values.remove(value))
                .for_each(|(_, place)| linker.give_back(place));
        }
        outputs.sort_by_key(|&(output, _)| output);
        Ok((linker.finish(), outputs.into_iter().map(|(_, given)| given).collect()))
    }
}
