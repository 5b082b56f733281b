//! `chainsel rust-linker`. Under `-C linker-plugin-lto`, rustc leaves its crates as bitcode, and tells the linker's LLVM
//! plug-in how to compile them. We take the plug-in's place, and leave the rest to `cc`, as rustc would have.

use std::ffi::OsString;

use chainsel::Options;

use super::objects;
use crate::args::level_named;

pub fn run(arguments: &[OsString]) -> Result<(), String> {
    let mut options = Options::new();
    let mut others = Vec::new();
    for argument in arguments {
        let Some(settings) = argument.to_str().and_then(|text| text.strip_prefix("-Wl,-plugin-opt=")) else {
            others.push(argument.clone());
            continue;
        };
        for setting in settings.split(",-plugin-opt=") {
            options = match (setting.strip_prefix('O').and_then(level_named), setting.strip_prefix("mcpu=")) {
                (Some(level), _) => options.level(level),
                (_, Some(cpu)) => options.cpu(cpu),
                _ => return Err(format!("chainsel: error: the plug-in option `{setting}` is not supported")),
            };
        }
    }
    objects::link("cc".as_ref(), &others, options)
}
