//! Writes each target's seeds to `FOLDER/TARGET/`, and prints the targets' names.

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let root = env::args_os()
        .nth(1)
        .ok_or_else(|| io::Error::other("usage: corpus FOLDER"))?;
    for target in sheaf_fuzz::targets() {
        let folder = PathBuf::from(&root).join(target.name);
        fs::create_dir_all(&folder)?;
        for (index, seed) in (target.seeds)().into_iter().enumerate() {
            fs::write(folder.join(format!("seed-{index}")), seed)?;
        }
        println!("{}", target.name);
    }
    Ok(())
}
