//! The command line.

use std::num::{NonZeroUsize, ParseIntError};
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use vkreduce_api::{Precision, Type};

use crate::operators::Named;

/// ONNX models, tensor reductions, softmax and normalisations on Vulkan.
///
/// A FILE is .npy, an ONNX TensorProto .pb, FILE.npz:TENSOR or FILE.safetensors:TENSOR. `-` is standard input or
/// output, as .npy.
#[derive(Parser)]
#[command(name = "vkreduce", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// auto, cpu, vulkan or vulkan:N
    #[arg(long, global = true, default_value = "auto", value_parser = device)]
    pub device: String,
    /// Threads for work on the CPU [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// For a model: full, or half to let float32 products round their factors to float16 where that is faster
    #[arg(long, global = true, default_value = "full", value_parser = precision)]
    pub precision: Precision,
    /// Run under Vulkan's validation layer, and fail on any message from it
    #[arg(long, global = true)]
    pub validate: bool,
    /// Load this dynamic plugin in place of the one that is linked in
    #[arg(long, global = true, value_name = "PATH")]
    pub plugin: Option<PathBuf>,
    /// Show the plugin's log
    #[arg(long, global = true)]
    pub verbose: bool,
    /// Make the device look poorer, as in features=0,subgroups=0 (for tests and tuning; may change)
    #[arg(long, global = true, value_name = "SETTINGS", hide_short_help = true)]
    pub restrict: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an ONNX model
    Run(Run),
    /// Apply one operator to a tensor file
    Reduce(Box<Reduce>),
    /// Show how a model, or an operator on a shape, would run
    Explain(Explain),
    /// List every tensor of a file, with its range, mean, norm and counts of NaN and infinity
    Inspect(Inspect),
    /// List the devices
    Devices,
    /// Measure the steps of a model, or workloads against the memory limit
    Bench(Bench),
    /// Sum the rows of a generated matrix, and show the result, the device and the rate
    Example,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Npy,
    Pb,
}

#[derive(Args)]
pub struct Run {
    #[arg(value_name = "MODEL.onnx")]
    pub model: PathBuf,
    /// Unnamed files fill the inputs that have no initializer, in order
    #[arg(value_name = "[NAME=]FILE")]
    pub inputs: Vec<PathBuf>,
    /// Write DIR/output_0.npy and so on, in place of printing
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// The format of the files that -o writes
    #[arg(long, default_value = "npy")]
    pub format: Format,
}

#[derive(Args)]
pub struct Inspect {
    /// .safetensors, .npz, .onnx, or one tensor
    pub file: PathBuf,
    /// Print JSON in place of a table
    #[arg(long)]
    pub json: bool,
}

/// Numbers with commas between them; none at all too.
#[derive(Clone)]
pub struct List(pub Vec<i64>);

pub fn list(text: &str) -> Result<List, ParseIntError> {
    text.split_terminator(',').map(|number| number.trim().parse()).collect::<Result<_, _>>().map(List)
}

fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends =
        text.split_once(',').and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    ends.ok_or("give two numbers, as in -1,2.5")
}

fn device(text: &str) -> Result<String, &'static str> {
    match text.strip_prefix("vulkan:").map(str::parse::<u32>) {
        Some(Ok(index)) => Ok(format!("vulkan:{index}")),
        None if ["auto", "cpu", "vulkan"].contains(&text) => Ok(text.into()),
        _ => Err("use auto, cpu, vulkan or vulkan:N"),
    }
}

fn precision(text: &str) -> Result<Precision, &'static str> {
    text.parse().map_err(|_| "use full or half")
}

fn budget(text: &str) -> Result<u64, String> {
    match text.parse::<bytesize::ByteSize>()?.as_u64() {
        ..65_536 => Err("the least is 64KiB".into()),
        bytes => Ok(bytes),
    }
}

pub fn dtype(text: &str) -> Result<Type, String> {
    text.parse().map_err(|_| {
        format!(
            "`{text}` is no type: use {}",
            Type::ALL.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
        )
    })
}

/// The options that `reduce` and `explain` share.
#[derive(Args)]
pub struct Options {
    /// The axes to reduce, as in 0,-1 [default: all; the last for topk, scans, lengths and offsets]
    #[arg(long, value_parser = list, allow_hyphen_values = true)]
    pub axes: Option<List>,
    /// Keep the reduced axes, with extent 1
    #[arg(long)]
    pub keepdims: bool,
    /// For argmax and argmin: give the last of equal elements
    #[arg(long)]
    pub select_last_index: bool,
    /// Multiply a reduction's result (logsumexp: add to it), or a softmax's input
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub scale: Option<f64>,
    /// For normalisations [default: as in ONNX]
    #[arg(long, allow_negative_numbers = true, value_name = "NUMBER")]
    pub epsilon: Option<f64>,
    /// For lp and lpnorm
    #[arg(short, long, default_value_t = 2.0, allow_negative_numbers = true, value_name = "NUMBER")]
    pub p: f64,
    /// For groupnorm
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub groups: u32,
    /// For topk: how many elements to give
    #[arg(short, long, value_name = "N")]
    pub k: Option<u64>,
    /// For topk: give the least elements
    #[arg(long)]
    pub smallest: bool,
    /// For cumsum and cumprod: leave each result's own element out
    #[arg(long)]
    pub exclusive: bool,
    /// For cumsum and cumprod: start at the end
    #[arg(long)]
    pub reverse: bool,
    /// For histogram: how many even bins there are
    #[arg(long, value_name = "N", requires = "range")]
    pub bins: Option<u64>,
    /// For histogram: where the bins start and end
    #[arg(long, value_parser = range, allow_hyphen_values = true, value_name = "LOW,HIGH", requires = "bins")]
    pub range: Option<(f64, f64)>,
    /// For argmax and argmin: give the element too
    #[arg(long)]
    pub value: bool,
    /// For softmax: give zeros for a row that is all masked
    #[arg(long)]
    pub zero_empty_rows: bool,
    /// Give a result for each tile of these extents, one for each axis that is reduced
    #[arg(long, value_parser = list)]
    pub tiles: Option<List>,
    /// The result's type [default: the input's; int64 for indices]
    #[arg(long, value_parser = dtype, value_name = "TYPE")]
    pub output_dtype: Option<Type>,
}

#[derive(Args)]
pub struct Reduce {
    /// sum, mean, argmax, topk, cumsum, softmax, layernorm, ... or an ONNX name, in any letter case
    #[arg(value_name = "OP")]
    pub operator: Named,
    #[command(flatten)]
    pub options: Options,
    pub file: PathBuf,
    /// Write the result (.npy, .npz, .pb or .safetensors) in place of printing it
    #[arg(short, long, value_name = "OUT.npy")]
    pub output: Option<PathBuf>,
    /// For sum, mean and logsum: weights that broadcast to the input
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// Bool, and false where an element is left out. A softmax also takes floats, which it adds
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
    /// Integers: how many elements of the axis count, for all rows or for each
    #[arg(long, value_name = "FILE")]
    pub lengths: Option<PathBuf>,
    /// Integers: where each sequence along the axis starts, and where the last ends
    #[arg(long, value_name = "FILE")]
    pub offsets: Option<PathBuf>,
    /// For layernorm and rmsnorm: added to the input first
    #[arg(long, value_name = "FILE")]
    pub residual: Option<PathBuf>,
    /// For normalisations: the scale tensor. For a softmax: a scale for each row
    #[arg(long, value_name = "FILE")]
    pub gamma: Option<PathBuf>,
    /// For normalisations: the bias tensor
    #[arg(long, value_name = "FILE")]
    pub bias: Option<PathBuf>,
    /// Add the result to this tensor (logsumexp: log-add; bool: or)
    #[arg(long, value_name = "FILE")]
    pub update: Option<PathBuf>,
    /// Stream a file that needs more than this, as in 512MiB; at least 64KiB [default: 2GiB on a GPU, else 1GiB]
    #[arg(long, value_parser = budget, value_name = "SIZE")]
    pub memory: Option<u64>,
}

/// What `explain` is asked about.
#[derive(Clone)]
pub enum Subject {
    Operator(Named),
    Model(PathBuf),
}

fn subject(text: &str) -> Result<Subject, String> {
    if is_a_model(text.as_ref()) {
        Ok(Subject::Model(text.into()))
    } else {
        text.parse().map(Subject::Operator)
    }
}

pub fn is_a_model(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

#[derive(Args)]
pub struct Explain {
    /// An operator, as for `reduce`, or a model
    #[arg(value_name = "OP|MODEL.onnx", value_parser = subject)]
    pub subject: Subject,
    #[command(flatten)]
    pub options: Options,
    /// The input's shape, as in 64,256,56,56. For a model: the extents that its inputs leave open [default: 1]
    #[arg(long, value_parser = list, allow_hyphen_values = true)]
    pub shape: Option<List>,
    /// For a model: the shape or the file of one input, as in pixels=1,3,224,224
    #[arg(long, value_name = "NAME=SHAPE|FILE")]
    pub input: Vec<PathBuf>,
    /// The input's type
    #[arg(long, value_parser = dtype, default_value = "float32", value_name = "TYPE")]
    pub dtype: Type,
    /// The layout of the input and the output
    #[arg(long, default_value = "nchw")]
    pub layout: crate::operators::LayoutName,
    /// Force the planner's choices, as in lanes=32,tile_steps=4 (may change)
    #[arg(long, value_name = "SETTINGS", default_value = "", hide_short_help = true)]
    pub force: String,
}

#[derive(Args)]
pub struct Bench {
    /// [default: the 36 standard workloads]
    #[arg(value_name = "WORKLOADS.json|MODEL.onnx")]
    pub workloads: Option<PathBuf>,
    /// For a model: the extents that its inputs leave open, as in 8,128 [default: 1]
    #[arg(long, value_parser = list)]
    pub shape: Option<List>,
    /// For a model: the shape or the file of one input, as in pixels=1,3,224,224
    #[arg(long, value_name = "NAME=SHAPE|FILE")]
    pub input: Vec<PathBuf>,
    /// Print the figures as JSON
    #[arg(long)]
    pub json: bool,
    /// Only the workloads whose name or class is one of these
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub only: Vec<String>,
    /// Measure N random shapes, axes, operators and float types, of 64 to 256 MiB
    #[arg(long, value_name = "N", conflicts_with = "workloads")]
    pub random: Option<usize>,
    /// The seed of --random
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Measure how long a first prepare takes, with no pipeline cache, and run nothing (may change)
    #[arg(long, conflicts_with_all = ["json", "force"], hide_short_help = true)]
    pub compile: bool,
    /// Measure with the planner's choices forced too, once for each use of this option (may change)
    #[arg(long, value_name = "SETTINGS", hide_short_help = true)]
    pub force: Vec<String>,
}
