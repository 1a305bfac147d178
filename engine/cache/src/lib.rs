//! The pipeline cache on disk, which the command, the provider and the Python package share. The plugin itself opens no file.

#![forbid(unsafe_code)]

use std::path::PathBuf;

use vkreduce_api::Context;
use vkreduce_tensor::files::Pending;

/// A cache that has grown past this starts afresh, so that it never slows a start.
const MOST_BYTES: usize = 32 << 20;

/// The file of one device. It only saves time, so nothing fails for want of it.
pub struct CacheFile(Option<PathBuf>);

impl CacheFile {
    /// `device` is a name such as `vulkan:0`.
    pub fn of(device: &str) -> Self {
        let chosen = std::env::var_os("VKREDUCE_CACHE_DIR").filter(|folder| !folder.is_empty());
        let folder = chosen.map(PathBuf::from).or(dirs::cache_dir().map(|cache| cache.join("vkreduce")));
        Self(folder.map(|folder| folder.join(format!("pipelines-{}.bin", device.replace(':', "-")))))
    }

    /// What a new context starts from.
    pub fn read(&self) -> Vec<u8> {
        let cache = self.0.as_ref().and_then(|path| std::fs::read(path).ok());
        cache.filter(|cache| cache.len() <= MOST_BYTES).unwrap_or_default()
    }

    /// Stores a context's cache, if that differs from the file's.
    pub fn save(&self, context: &Context) {
        let (Some(path), Ok(cache)) = (&self.0, context.save_cache()) else { return };
        if !cache.is_empty() && cache != self.read() {
            _ = path.parent().map(std::fs::create_dir_all);
            _ = Pending::bytes(path, &cache).and_then(Pending::commit);
        }
    }
}
