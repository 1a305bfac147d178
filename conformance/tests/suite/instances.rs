//! How the plugin starts and ends its own Vulkan instances. A driver may leave state on the thread that loads it, which
//! crashes as it ends if the driver is gone by then.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use ash::vk;

use crate::forks::sum_on_a_new_context;
use crate::harness::{Suite, options, tap};

/// A driver with no device. It notes in the file `NOTES` when it is loaded, and when the thread that did so ends.
#[cfg(target_os = "linux")]
const DRIVER: &str = r#"
#include <pthread.h>
#include <stdio.h>

static void note(void *text) {
    FILE *file = fopen(NOTES, "a");
    fputs(text, file);
    fclose(file);
}

__attribute__((constructor)) static void load(void) {
    pthread_key_t key;
    pthread_key_create(&key, note);
    pthread_setspecific(key, "ended");
    note("loaded, ");
}
"#;

#[cfg(target_os = "linux")]
fn the_loading_thread_ends_first() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [source, library, manifest, notes] =
        ["driver.c", "driver.so", "driver.json", "notes"].map(|name| folder.path().join(name));
    std::fs::write(&source, DRIVER)?;
    let mut compiler = std::process::Command::new("cc");
    // It is never unloaded, so that the test fails where a real driver would crash.
    compiler.args(["-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete", &format!("-DNOTES={notes:?}")]);
    ensure!(compiler.arg(&source).arg("-o").arg(&library).status()?.success());
    let driver = format!(r#"{{"library_path": {library:?}, "api_version": "1.1.0"}}"#);
    std::fs::write(&manifest, format!(r#"{{"file_format_version": "1.0.0", "ICD": {driver}}}"#))?;
    for name in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"] {
        // SAFETY: the test runs alone.
        unsafe { std::env::set_var(name, &manifest) };
    }
    crate::harness::plugin().devices()?;
    let noted = std::fs::read_to_string(notes)?;
    ensure!(noted == "loaded, ended", "{noted}");
    Ok(())
}

fn one_thread_at_a_time() -> Result<()> {
    static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
    static HAVE_MET: AtomicBool = AtomicBool::new(false);
    fn slowly(name: &'static str, call: &dyn Fn() -> vk::Result) -> vk::Result {
        let loads_or_unloads = matches!(
            name,
            "vkEnumerateInstanceExtensionProperties" | "vkCreateInstance" | "vkDestroyInstance"
        );
        if !loads_or_unloads {
            return call();
        }
        HAVE_MET.fetch_or(UNDER_WAY.fetch_add(1, SeqCst) > 0, SeqCst);
        thread::sleep(Duration::from_millis(20));
        let outcome = call();
        UNDER_WAY.fetch_sub(1, SeqCst);
        outcome
    }
    let _turn = tap::listen(slowly)?;
    thread::scope(|scope| {
        let threads = [(); 3].map(|()| scope.spawn(|| tap::own_device(options()).map(drop)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    ensure!(!HAVE_MET.load(SeqCst), "two threads loaded or unloaded drivers at once");
    Ok(())
}

/// The context is the process's last, so the driver goes with it. The test fails by crashing.
fn a_thread_outlives_the_context_that_it_made() -> Result<()> {
    let ((hand_over, handed_over), (let_go, is_let_go)) = (channel(), channel::<()>());
    let maker = thread::spawn(move || {
        hand_over.send(sum_on_a_new_context()).unwrap();
        _ = is_let_go.recv();
    });
    drop(handed_over.recv()??);
    drop(let_go);
    ensure!(maker.join().is_ok(), "the thread panicked");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    #[cfg(target_os = "linux")]
    suite.add_alone("instances/the_loading_thread_ends_first", the_loading_thread_ends_first);
    suite.add("instances/one_thread_at_a_time", one_thread_at_a_time);
    suite.add_alone("instances/a_thread_outlives_its_context", a_thread_outlives_the_context_that_it_made);
}
