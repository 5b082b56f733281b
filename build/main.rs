//! Compiles the tables to Rust. A mistake in one fails the build with its file and line.

mod expansions;
mod features;
mod host;
mod instructions;
mod legality;
mod patterns;
mod rules;
mod syntax;
mod term;
mod vocabulary;
#[cfg(feature = "x86-64")]
#[path = "../targets/x86_64/plain/build.rs"]
mod x86_64;
#[cfg(feature = "x86-64")]
#[path = "../targets/x86_64/avx512/build.rs"]
mod x86_64_evex;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

const RULES: &str = "src/combine/rules";
const LEGALIZER: &str = "src/legalize";

fn main() -> ExitCode {
    match compile() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            println!("cargo::error={error}");
            ExitCode::FAILURE
        }
    }
}

fn compile() -> Result<(), Box<dyn std::error::Error>> {
    host::check_jit()?;
    host::fix_address();
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed={RULES}");
    std::fs::write(out.join("rules.rs"), rules::rust(&syntax::read_folder(Path::new(RULES))?)?)?;
    std::fs::write(out.join("keys.rs"), patterns::keys_rust())?;
    #[cfg(feature = "x86-64")]
    std::fs::write(out.join("x86_64_forms.rs"), x86_64::forms())?;
    #[cfg(feature = "x86-64")]
    std::fs::write(out.join("x86_64_twins.rs"), x86_64_evex::twins())?;
    for table in ["expansions", "idioms", "promotions", "relaxations"] {
        let folder = Path::new(LEGALIZER).join(table);
        println!("cargo::rerun-if-changed={}", folder.display());
        std::fs::write(out.join(format!("{table}.rs")), expansions::rust(&syntax::read_folder(&folder)?, None)?)?;
    }
    for target in Path::new("targets").read_dir()? {
        let folder = target?.path().join("tables");
        let Some(name) = folder.parent().and_then(Path::file_name) else { continue };
        if !folder.is_dir() {
            continue;
        }
        println!("cargo::rerun-if-changed={}", folder.display());
        let write = |part: &str, rust: String| std::fs::write(out.join(format!("{}_{part}.rs", name.display())), rust);
        let entries = syntax::read_folder(&folder)?;
        let keywords =
            [features::KEYWORDS, instructions::KEYWORDS, patterns::KEYWORDS, legality::KEYWORDS, expansions::KEYWORDS]
                .concat();
        if let Some(entry) = entries.iter().find(|entry| !keywords.iter().any(|keyword| entry.at(keyword))) {
            return Ok(entry.expected(&format!("one of {}", keywords.join(", ")))?);
        }
        let features = features::Features::read(&entries)?;
        write("features", features.rust())?;
        write("legality", legality::rust(&name.to_string_lossy(), &entries, &features)?)?;
        for keyword in expansions::KEYWORDS {
            let own: Vec<_> = entries.iter().filter(|entry| entry.at(keyword)).cloned().collect();
            write(&format!("{keyword}s"), expansions::rust(&own, Some(&features))?)?;
        }
        let machine = instructions::Machine::read(&entries, &features)?;
        write("table", machine.rust() + &patterns::rust(&patterns::read(&entries)?, &machine)?)?;
    }
    Ok(())
}
