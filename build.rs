//! Link options that shorten the start of the process, which every tool call waits for.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| {
        std::env::vars()
            .find_map(|(name, value)| (name.strip_prefix("CARGO_CFG_TARGET_")? == key).then_some(value))
    };
    let is_static = target("FEATURE").is_some_and(|features| features.contains("crt-static"));
    if target("OS").as_deref() == Some("linux") && target("ENV").as_deref() == Some("gnu") && !is_static {
        // At a fixed address, the loader has no pointers to patch and so no pages to copy.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder inside, there is one shared library less to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
