//! What a path says of its file.

use std::path::{Path, PathBuf};

/// The kinds of tensor file, by their extensions in any letter case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Npy,
    Npz,
    TensorProto,
    Safetensors,
}

impl Format {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "pb" => Some(Self::TensorProto),
            "safetensors" => Some(Self::Safetensors),
            _ => None,
        }
    }
}

/// Whether it is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Splits `FILE.npz:NAME` or `FILE.safetensors:NAME`, unless the whole is the path of a file.
pub fn split_name(source: &Path) -> (&Path, Option<&str>) {
    let text = source.to_str().filter(|_| !source.exists()).unwrap_or_default();
    let holds_names =
        |file: &str| matches!(Format::of(file.as_ref()), Some(Format::Npz | Format::Safetensors));
    let colon = text.rmatch_indices(':').map(|(at, _)| at).find(|&at| holds_names(&text[..at]));
    colon.map_or((source, None), |at| (text[..at].as_ref(), Some(&text[at + 1..])))
}

/// The folder that holds a file.
pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where a file's external data may be: in its folder and, if it is a link, in that of its target. In Hugging Face's
/// cache, a model and its data are both links into one other folder.
pub fn data_folders(file: &Path) -> Vec<PathBuf> {
    let of_target = file.canonicalize().map(|target| folder_of(&target).to_owned());
    [folder_of(file).canonicalize(), of_target].into_iter().flatten().collect()
}
