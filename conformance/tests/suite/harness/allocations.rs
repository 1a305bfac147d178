//! Counts the heap allocations of one thread, those of the loaded plugin and of the driver among them, by standing
//! in for the C library's allocator.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::cell::Cell;
    use std::ffi::c_void;

    thread_local! {
        pub static COUNT: Cell<u64> = const { Cell::new(0) };
    }

    macro_rules! counted {
        ($($name:ident = $inner:ident($($argument:ident: $type:ty),*);)*) => {$(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> *mut c_void {
                unsafe extern "C" {
                    fn $inner($($argument: $type),*) -> *mut c_void;
                }
                COUNT.set(COUNT.get() + 1);
                // SAFETY: it is the function that this one stands in for.
                unsafe { $inner($($argument),*) }
            }
        )*};
    }

    counted! {
        malloc = __libc_malloc(bytes: usize);
        calloc = __libc_calloc(count: usize, bytes: usize);
        realloc = __libc_realloc(old: *mut c_void, bytes: usize);
    }
}

/// How often this thread allocated during `work`.
pub fn during(work: impl FnOnce()) -> anyhow::Result<u64> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let before = glibc::COUNT.get();
        work();
        Ok(glibc::COUNT.get() - before)
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    {
        drop(work);
        Err(super::Skip("counting allocations needs glibc".into()).into())
    }
}
