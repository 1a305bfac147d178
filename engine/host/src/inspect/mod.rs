//! `vkreduce inspect`.

mod onnx;
mod statistics;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use comfy_table::{CellAlignment, Table, presets};
use serde_json::{Value, json};
use statistics::Statistics;
use vkreduce_api::{Status, Type};
use vkreduce_onnx::proto::{self, Message};
use vkreduce_tensor::files::{self, Listed, tensor_proto};
use vkreduce_tensor::{Array, Number};

use crate::arguments::Inspect;
use crate::print::note;

struct Row {
    name: String,
    dtype: Option<String>,
    shape: Option<Vec<i64>>,
    statistics: vkreduce_api::Result<Statistics>,
}

impl From<Listed> for Row {
    fn from(Listed { name, dtype, shape, elements }: Listed) -> Self {
        Self { name, dtype, shape, statistics: elements.and_then(|elements| Statistics::of(&elements)) }
    }
}

const FIGURES: [&str; 6] = ["min", "max", "mean", "norm", "nan", "inf"];

impl Row {
    /// Those of [`FIGURES`] that it has.
    fn figures(&self) -> [Option<Number>; 6] {
        let Ok(Statistics { range, mean, norm, nan, infinite, .. }) = self.statistics else {
            return [None; 6];
        };
        let [least, most] = range.map_or([None; 2], |ends| ends.map(Some));
        let [nan, infinite] = [nan, infinite].map(|count| Some(Number::Integer(count.into())));
        [least, most, range.map(|_| Number::Real(mean)), Some(Number::Real(norm)), nan, infinite]
    }

    /// Why its data could not be read. A type that is no number is no fault of the file.
    fn fault(&self) -> Option<&vkreduce_api::Error> {
        self.statistics.as_ref().err().filter(|error| error.status != Status::Unsupported)
    }

    fn to_json(&self) -> Value {
        let mut row = json!({"name": self.name, "dtype": self.dtype, "shape": self.shape});
        for (key, figure) in FIGURES.into_iter().zip(self.figures()) {
            row[key] = match figure {
                None => Value::Null,
                Some(Number::Integer(value)) => json!(value),
                Some(Number::Real(value)) => json!(value),
            };
        }
        if let Some(fault) = self.fault() {
            row["error"] = json!(fault.message);
        }
        row
    }

    fn to_cells(&self) -> Vec<String> {
        let text = |figure: Number| match figure {
            Number::Integer(value) => value.to_string(),
            // Five digits, with no padding that would pass for more.
            Number::Real(value) => match format!("{value:.4e}").parse::<f64>() {
                Ok(short) if short.abs() < 1e5 => format!("{short:?}"),
                _ => format!("{value:.4e}"),
            },
        };
        // A name is the file's to choose, and must not steer the terminal.
        let plain = |text: &str| text.replace(char::is_control, "?");
        let stated = [
            Some(plain(&self.name)),
            self.dtype.as_deref().map(plain),
            self.shape.as_ref().map(|shape| format!("{shape:?}")),
        ];
        let cells = stated.into_iter().chain(self.figures().map(|figure| figure.map(text)));
        cells.map(|cell| cell.filter(|cell| !cell.is_empty()).unwrap_or("-".into())).collect()
    }
}

fn rows_of_model(path: &Path) -> Result<Vec<Row>> {
    let model =
        proto::Model::decode(files::contents(path)?).context("it is not an ONNX model, or is cut off")?;
    ensure!(model.graph.is_some(), "it is not an ONNX model: it has no graph");
    let folders = files::data_folders(path);
    let row = |onnx::Found { name, tensor, sparse_shape }| {
        let row = Row::from(tensor_proto::list(&name, &tensor, &folders));
        let Some(shape) = sparse_shape else { return row };
        let statistics = row.statistics.and_then(|stored| {
            let all = Array::bytes_for(Type::Uint8, &shape)? as u64;
            Ok(stored.with_zeros(all.saturating_sub(stored.finite + stored.nan + stored.infinite)))
        });
        Row { shape: Some(shape), statistics, ..row }
    };
    Ok(onnx::tensors_of(model).into_iter().map(row).collect())
}

fn print_table(rows: &[Row], out: &mut impl Write) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["name", "type", "shape"].into_iter().chain(FIGURES));
    table.add_rows(rows.iter().map(Row::to_cells));
    for (number, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2)).set_cell_alignment(if number < 3 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    let is_flawed = |row: &&Row| row.statistics.as_ref().is_ok_and(|own| own.nan + own.infinite > 0);
    let (all, flawed) = (rows.len(), rows.iter().filter(is_flawed).count());
    Ok(writeln!(out, "{}\ntensors: {all}; with NaN or infinity: {flawed}", table.trim_fmt())?)
}

pub fn inspect(Inspect { file, json }: &Inspect, out: &mut impl Write) -> Result<()> {
    let rows = if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
        rows_of_model(file).with_context(|| file.display().to_string())?
    } else {
        files::list(file)?.map(Row::from).collect()
    };
    if *json {
        writeln!(out, "{:#}", json!({"tensors": Vec::from_iter(rows.iter().map(Row::to_json))}))?;
    } else {
        print_table(&rows, out)?;
    }
    let faults = Vec::from_iter(rows.iter().filter_map(|row| Some((&row.name, row.fault()?))));
    faults.iter().for_each(|(name, fault)| note(format_args!("vkreduce: {name:?}: {fault}")));
    ensure!(faults.is_empty(), "{}: {} of its tensors could not be read", file.display(), faults.len());
    Ok(())
}
