//! The plugin and its context, with the pipeline cache on disk and the validation layer's verdict.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use vkreduce_api::{Context, ContextOptions, LogLevel, Plugin};
use vkreduce_cache::CacheFile;

use crate::arguments::Common;
use crate::print::note;

#[allow(unsafe_code)]
pub fn load_plugin(common: &Common) -> Result<Plugin> {
    // SAFETY: the user vouches for a library that they name, and the linked one keeps to the ABI.
    Ok(unsafe {
        match &common.plugin {
            // A bare file name is a file here, not one to search the system for.
            Some(path) => Plugin::load(std::path::absolute(path)?),
            None => Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry),
        }
    }?)
}

/// The context is created on first use, so that a fault in a file or a descriptor is found without a driver.
pub struct Session<'a> {
    pub plugin: Plugin,
    pub common: &'a Common,
    context: OnceCell<Context>,
    complaints: Arc<AtomicUsize>,
}

impl<'a> Session<'a> {
    pub fn new(plugin: Plugin, common: &'a Common) -> Self {
        Self { plugin, common, context: OnceCell::new(), complaints: Arc::default() }
    }

    pub fn context(&self) -> Result<&Context> {
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        let context = self.context_with(CacheFile::of(&self.common.device).read())?;
        Ok(self.context.get_or_init(|| context))
    }

    /// A new context, which starts from this pipeline cache.
    pub fn context_with(&self, cache: Vec<u8>) -> Result<Context> {
        let (complaints, verbose) = (self.complaints.clone(), self.common.verbose);
        let mut options = ContextOptions::default();
        options.device = Some(self.common.device.clone());
        options.validate = self.common.validate;
        options.threads =
            self.common.threads.map_or(0, |threads| u32::try_from(threads.get()).unwrap_or(u32::MAX));
        options.restrict.clone_from(&self.common.restrict);
        options.cache = cache;
        options.log = Some(Box::new(move |level, message| {
            complaints.fetch_add((level != LogLevel::Info).into(), Ordering::Relaxed);
            if verbose || level != LogLevel::Info {
                note(message);
            }
        }));
        Ok(self.plugin.create_context(options)?)
    }

    /// Saves the cache if it has changed, and fails if validation had anything to say.
    pub fn finish(mut self) -> Result<()> {
        if let Some(context) = self.context.take() {
            CacheFile::of(&self.common.device).save(&context);
        }
        let complaints = self.complaints.load(Ordering::Relaxed);
        ensure!(complaints == 0 || !self.common.validate, "the validation layer gave {complaints} messages");
        Ok(())
    }
}
