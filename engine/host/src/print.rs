//! Results as text, or as files.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use vkreduce_api::Type;
use vkreduce_tensor::files::Pending;
use vkreduce_tensor::{Array, Number};

/// An array with more elements than this shows only the ends of each long axis.
const WHOLE: usize = 1000;
const ENDS: usize = 3;

/// A line on stderr. Nothing can be done if that is closed.
pub fn note(message: impl Display) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

fn element(dtype: Type, number: Number) -> String {
    match number {
        Number::Integer(value) if dtype == Type::Bool => (value != 0).to_string(),
        Number::Integer(value) => value.to_string(),
        Number::Real(value) if dtype == Type::Float64 => format!("{value:?}"),
        Number::Real(value) => format!("{:?}", value as f32),
    }
}

/// The part of `array` that starts at element `first` and spans the axes from `axis` on.
fn nested(array: &Array, axis: usize, first: usize) -> String {
    let Some((&extent, inner)) = array.shape()[axis..].split_first() else {
        return element(array.dtype(), array.get(first));
    };
    let (extent, stride) = (extent as usize, inner.iter().product::<i64>() as usize);
    let item = |index: usize| nested(array, axis + 1, first + index * stride);
    let items: Vec<String> = match array.elements() > WHOLE && extent > 2 * ENDS {
        true => (0..ENDS).map(item).chain(["...".into()]).chain((extent - ENDS..extent).map(item)).collect(),
        false => (0..extent).map(item).collect(),
    };
    format!(
        "[{}]",
        items.join(&if inner.is_empty() { ", ".into() } else { format!(",\n{}", " ".repeat(axis + 1)) })
    )
}

/// Prints a name, a type and a shape on one line, and the values below it.
pub fn array(out: &mut impl Write, name: &str, array: &Array) -> Result<()> {
    let values = if array.elements() == 0 { "[]".into() } else { nested(array, 0, 0) };
    Ok(writeln!(out, "{name}: {} {:?}\n{values}", array.dtype(), array.shape())?)
}

/// Writes named arrays to their files. None takes its place until all are complete.
pub fn save(files: &[(PathBuf, &str, &Array)]) -> Result<()> {
    let failed = |path: &PathBuf| format!("cannot write {}", path.display());
    let mut staged = Vec::new();
    for (path, name, array) in files {
        staged.push((path, Pending::tensor(path, name, array).with_context(|| failed(path))?));
    }
    staged.into_iter().try_for_each(|(path, file)| file.commit().with_context(|| failed(path)))
}
