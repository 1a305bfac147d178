//! What the benchmark measures, as WORKLOADS.json has it.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number, files};

use super::layer::Layer;
use crate::arguments;
use crate::operators::{LayoutName, Named};

const STANDARD: &str = include_str!("../../workloads.json");

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub name: String,
    #[serde(default)]
    pub class: String,
    pub op: String,
    pub dtype: String,
    pub shape: Vec<i64>,
    pub axes: Option<Vec<i64>>,
    /// The same, for just one.
    #[serde(default, skip_serializing)]
    pub axis: Option<i64>,
    /// For TopK.
    #[serde(default, skip_serializing)]
    pub k: u64,
    /// For Histogram. They span the benchmark's data.
    #[serde(default, skip_serializing)]
    pub bins: u64,
    #[serde(default, skip_serializing)]
    pub groups: u32,
    #[serde(default, skip_serializing)]
    pub layout: LayoutName,
    /// Whether a norm adds a residual first, and writes that sum too.
    #[serde(default, skip_serializing)]
    pub residual: bool,
    /// The shape of a softmax's additive mask, which comes with a scale.
    #[serde(default, skip_serializing)]
    pub mask: Option<Vec<i64>>,
    /// How much of the one axis counts, as Lengths give it.
    #[serde(default, skip_serializing)]
    pub length: Option<u32>,
    /// The sequences that Offsets cut that axis into: so many of each length, in turn.
    #[serde(default, skip_serializing)]
    pub sequences: Vec<Sequences>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sequences {
    count: u32,
    length: u32,
}

/// What is to be measured.
#[derive(Default)]
pub struct Workloads {
    pub reductions: Vec<Workload>,
    pub layers: Vec<Layer>,
}

fn entries_of(path: &Path) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(str::from_utf8(&files::contents(path)?)?.trim_start_matches('\u{feff}'))?)
}

/// Keeps the entries that any of `only` names, or all if that is empty. Each of `only` must name some entry.
pub fn keep_only<T>(
    entries: &mut Vec<T>,
    only: &[String],
    names: impl Fn(&T, &String) -> bool,
) -> Result<()> {
    if let Some(wanted) = only.iter().find(|wanted| !entries.iter().any(|entry| names(entry, wanted))) {
        bail!("no workload has the name or the class `{wanted}`");
    }
    entries.retain(|entry| only.is_empty() || only.iter().any(|wanted| names(entry, wanted)));
    Ok(())
}

impl Workloads {
    /// Those of a file, or the standard ones.
    pub fn read(path: Option<&Path>, only: &[String]) -> Result<Self> {
        let Some(path) = path else { return Self::among(serde_json::from_str(STANDARD)?, only) };
        entries_of(path)
            .and_then(|entries| Self::among(entries, only))
            .with_context(|| path.display().to_string())
    }

    /// The entries that have one of some names, classes or operators, or all if none is given. A file may be shared with other
    /// libraries, so an operator that we lack is an error only if nothing else is left.
    fn among(mut entries: Vec<Value>, only: &[String]) -> Result<Self> {
        let names =
            |entry: &Value, wanted: &String| ["name", "class", "op"].iter().any(|key| entry[key] == **wanted);
        keep_only(&mut entries, only, names)?;
        let (mut all, mut lacking) = (Self::default(), Vec::new());
        for entry in entries {
            match entry["op"].as_str().map(|op| (op, op.parse::<Named>())) {
                Some((op, _)) if Layer::OPERATORS.contains(&op) => {
                    all.layers.push(serde_json::from_value(entry)?)
                }
                Some((_, Err(error))) => {
                    lacking.push(format!("{}: {error}", entry["name"].as_str().unwrap_or_default()))
                }
                _ => all.reductions.push(serde_json::from_value(entry)?),
            }
        }
        if let Some(first) = lacking.first().filter(|_| all.reductions.is_empty() && all.layers.is_empty()) {
            bail!("{first}");
        }
        lacking.iter().for_each(|reason| _ = writeln!(std::io::stderr(), "vkreduce: leaving out {reason}"));
        Ok(all)
    }
}

impl Workload {
    /// Its Lengths or its Offsets.
    pub fn bounds(&self) -> Result<Option<(Slot, Array)>> {
        let lengths =
            self.sequences.iter().flat_map(|alike| (0..alike.count).map(|_| i128::from(alike.length)));
        let ends = lengths.scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        let (slot, integers) = match self.length {
            Some(length) => (Slot::Lengths, vec![length.into()]),
            None if self.sequences.is_empty() => return Ok(None),
            None => (Slot::Offsets, [0].into_iter().chain(ends).collect()),
        };
        let shape = vec![integers.len() as i64];
        Ok(Some((slot, Array::from_numbers(Type::Int64, shape, integers.into_iter().map(Number::Integer))?)))
    }

    /// A normalisation gets a scale and, RMSNormalization aside, a bias.
    pub fn descriptor(&self) -> Result<Descriptor> {
        let named: Named = self.op.parse().map_err(|error: String| anyhow!(error))?;
        let dtype: Type = arguments::dtype(&self.dtype).map_err(|error| anyhow!(error))?;
        let (operator, shape) = (named.operator, &self.shape[..]);
        let by_channel = operator.is_by_channel();
        let axes = self.axes.as_deref().or(self.axis.as_ref().map(std::slice::from_ref));
        let mut descriptor = named.descriptor(dtype, shape, axes.filter(|_| !by_channel));
        (descriptor.groups, descriptor.k) = (self.groups, self.k);
        (descriptor.bins, descriptor.low, descriptor.high) = (self.bins, -2.0, 2.0);
        self.layout.apply(&mut descriptor);

        let rank = shape.len() as i64;
        let reduced = |axis: i64| descriptor.axes.iter().any(|&given| given == axis || given == axis - rank);
        let affine: Vec<i64> = match by_channel {
            true => shape.iter().skip(1).take(1).copied().collect(),
            false => (0..).zip(shape).map(|(axis, &extent)| if reduced(axis) { extent } else { 1 }).collect(),
        };
        let slots: &[Slot] = match operator {
            Operator::RMSNormalization => &[Slot::Scale],
            _ if by_channel || operator == Operator::LayerNormalization => &[Slot::Scale, Slot::Bias],
            _ => &[],
        };
        descriptor.views.extend(slots.iter().map(|&slot| (slot, View::dense(dtype, &affine))));
        if self.residual {
            descriptor = descriptor
                .with(Slot::Residual, View::dense(dtype, shape))
                .with(Slot::Sum, View::inferred(dtype));
        }
        if let Some(mask) = &self.mask {
            descriptor = descriptor.with(Slot::Mask, View::dense(dtype, mask));
            descriptor.scale = Some(0.125);
        }
        Ok(descriptor)
    }
}

#[cfg(test)]
mod tests {
    use super::keep_only;

    #[test]
    fn an_unknown_name_is_refused_beside_a_known_one() {
        let only = ["rows", "colums"].map(String::from);
        let error = keep_only(&mut vec!["rows", "columns"], &only, |own, wanted| own == wanted).unwrap_err();
        assert_eq!(error.to_string(), "no workload has the name or the class `colums`");
    }
}
