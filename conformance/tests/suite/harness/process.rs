//! What the whole process holds. It means something only in a test that runs alone.

use anyhow::Result;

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
        Err(super::Skip("measuring the process needs Linux and glibc".into()).into())
    }
}
