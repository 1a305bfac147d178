//! Rust's standard library leaves thread-exit handlers on threads that have called into it. If the library's code
//! were unmapped, those threads would crash when they end, so `dlclose` leaves it in place.

fn main() {
    if matches!(std::env::var("CARGO_CFG_TARGET_OS").as_deref(), Ok("linux" | "android" | "freebsd")) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
