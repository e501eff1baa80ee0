//! `include_dir!` cannot tell cargo what it has read, so this does.

fn main() {
    println!("cargo::rerun-if-changed=guest-sdk");
    println!("cargo::rerun-if-changed=wit");
}
