//! What the whole process holds. It means something only in a test that runs alone.

use anyhow::{Result, ensure};

#[derive(Debug)]
pub struct Usage {
    /// Bytes in use on the C heap.
    pub heap: usize,
    pub resident: usize,
    pub threads: usize,
    pub files: usize,
}

impl Usage {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub fn now() -> Result<Self> {
        // The kernel lists a thread for a moment after it has been joined.
        std::thread::sleep(std::time::Duration::from_millis(200));
        let count = |folder| std::fs::read_dir(folder).map(Iterator::count);
        let pages: usize =
            std::fs::read_to_string("/proc/self/statm")?.split(' ').nth(1).unwrap_or_default().parse()?;
        // SAFETY: neither has conditions.
        let (heap, page) = unsafe { (libc::mallinfo2(), libc::sysconf(libc::_SC_PAGESIZE) as usize) };
        let (threads, files) = (count("/proc/self/task")?, count("/proc/self/fd")?);
        Ok(Self { heap: heap.uordblks + heap.hblkhd, resident: pages * page, threads, files })
    }

    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    pub fn now() -> Result<Self> {
        Err(super::skip::Skip("measuring the process needs Linux and glibc".into()).into())
    }
}

/// Compares the usage after a tenth of the rounds, when all is warm, with that after all.
pub fn stays_flat(rounds: usize, round: impl Fn(usize) -> Result<()>) -> Result<()> {
    (0..rounds / 10).try_for_each(&round)?;
    let before = Usage::now()?;
    (rounds / 10..rounds).try_for_each(&round)?;
    let after = Usage::now()?;
    println!("from {before:?} to {after:?}");
    let flat = after.heap <= before.heap + (128 << 10) && after.resident <= before.resident + (8 << 20);
    ensure!(flat && (after.threads, after.files) == (before.threads, before.files), "it grew");
    Ok(())
}

/// From here on the process is ended if it takes more memory or more time than this.
pub fn cap(gibibytes: u64, seconds: u32) -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        let limit = libc::rlimit { rlim_cur: gibibytes << 30, rlim_max: gibibytes << 30 };
        // SAFETY: neither has conditions.
        ensure!(unsafe { libc::alarm(seconds) == 0 && libc::setrlimit(libc::RLIMIT_DATA, &limit) == 0 });
        Ok(())
    }
    #[cfg(not(target_os = "linux"))]
    Err(super::skip::Skip(format!("a cap of {gibibytes} GiB and {seconds} seconds needs Linux")).into())
}
