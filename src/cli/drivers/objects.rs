//! Running a linker on a command line that has bitcode among its objects and archives.
//!
//! All the bitcode becomes one module, and that one object, which takes the place of the first. The linker never sees
//! bitcode, which it would refuse or hand to LLVM.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use chainsel::{Linker, Options};
use fxhash::FxHashSet;
use object::{Object, ObjectKind, ObjectSymbol};

use super::process;
use crate::files::{File, Part};
use crate::input::{Input, Source};
use crate::output::write;

/// A file that one of the arguments names.
struct Named {
    place: usize,
    file: File,
    is_whole: bool,
}

/// The words for the linker in an argument, be that one of its own or a compiler's `-Wl,`.
fn linker_words(argument: &OsStr) -> impl Iterator<Item = &str> {
    let text = argument.to_str().unwrap_or_default();
    text.strip_prefix("-Wl,").unwrap_or(text).split(',')
}

/// The symbols that options ask for, as `-u NAME` and `--entry=NAME` do.
fn asked_for(arguments: &[OsString]) -> Vec<&str> {
    let asks = |option: &str| matches!(option, "-u" | "--undefined" | "--require-defined" | "-e" | "--entry");
    let mut names = Vec::new();
    let mut previous = "";
    for word in arguments.iter().flat_map(|argument| linker_words(argument)) {
        if asks(previous) {
            names.push(word);
        } else if let Some((option, name)) = word.split_once('=')
            && asks(option)
        {
            names.push(name);
        }
        previous = word;
    }
    names
}

/// The names that objects outside archives define for good, so that no member of an archive is needed for them.
fn settled_names(natives: &[Part]) -> FxHashSet<Vec<u8>> {
    let mut names = FxHashSet::default();
    let objects = natives.iter().filter(|part| !part.is_member).filter_map(Part::object);
    for object in objects.filter(|object| object.kind() == ObjectKind::Relocatable) {
        for symbol in object.symbols().filter(|symbol| symbol.is_global() && !symbol.is_weak()) {
            if !symbol.is_undefined()
                && let Ok(name) = symbol.name_bytes()
            {
                names.insert(name.to_vec());
            }
        }
    }
    names
}

fn named_files(arguments: &[OsString]) -> Result<Vec<Named>, String> {
    let mut files = Vec::new();
    let mut is_whole = false;
    for (place, argument) in arguments.iter().enumerate() {
        for word in linker_words(argument).filter(|word| word.ends_with("-whole-archive")) {
            is_whole = !word.contains("no-whole");
        }
        let is_output = place > 0 && arguments[place - 1] == "-o";
        if !is_output && !argument.as_encoded_bytes().starts_with(b"-") && Path::new(argument).is_file() {
            files.push(Named { place, file: File::read(Path::new(argument))?, is_whole });
        }
    }
    Ok(files)
}

/// Whether only Rust code can know the name: its mangling holds a hash of the crate.
fn is_mangled_by_rustc(name: &[u8]) -> bool {
    let hash = name.strip_suffix(b"E").and_then(|name| name.last_chunk::<19>()?.strip_prefix(b"17h"));
    let is_legacy = name.starts_with(b"_ZN") && hash.is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit));
    is_legacy || matches!(name, [b'_', b'R', b'N' | b'I', ..]) && memchr::memmem::find(name, b"Cs").is_some()
}

pub fn link(linker: &OsStr, arguments: &[OsString], options: Options) -> Result<(), String> {
    let files = named_files(arguments)?;
    let folder = process::temporary_folder()?;
    let mut replaced: Vec<Vec<OsString>> = arguments.iter().map(|argument| vec![argument.clone()]).collect();
    let mut sources = Vec::new();
    let mut first = None;
    let mut natives = Vec::new();
    for Named { place, file, is_whole } in &files {
        let (bitcode, native): (Vec<_>, Vec<_>) =
            file.parts()?.into_iter().partition(|part| chainsel::is_bitcode(&part.bytes));
        if !bitcode.is_empty() {
            first.get_or_insert(*place);
            replaced[*place] = repack(&native, &folder.path().join(place.to_string()))?;
        }
        sources.extend(
            bitcode.into_iter().map(|part| Source::new(part.name, part.bytes.into(), part.is_member && !is_whole)),
        );
        natives.extend(native);
    }
    if let Some(first) = first {
        let object = folder.path().join("bitcode.o");
        write(&object, &compile(&Input::new(sources), &natives, arguments, options)?)?;
        replaced[first].insert(0, object.into());
    }
    process::run(Command::new(linker).args(replaced.concat()))
}

/// An archive of what is left of one without its bitcode, if anything is.
fn repack(members: &[Part], folder: &Path) -> Result<Vec<OsString>, String> {
    if members.is_empty() {
        return Ok(Vec::new());
    }
    let archive = folder.with_extension("a");
    let mut command = Command::new("ar");
    command.arg("rcs").arg(&archive);
    for (index, member) in members.iter().enumerate() {
        let path = folder.with_extension(format!("{index}.o"));
        write(&path, &member.bytes)?;
        command.arg(path);
    }
    process::run(&mut command).map(|()| vec![archive.into()])
}

fn compile(input: &Input, natives: &[Part], arguments: &[OsString], options: Options) -> Result<Vec<u8>, String> {
    let options = options.function_sections(true).data_sections(true).threads(crate::args::cores());
    let mut linker = Linker::new();
    let mut names: Vec<&[u8]> = vec![b"main".as_slice()];
    names.extend(asked_for(arguments).into_iter().map(str::as_bytes));
    let objects: Vec<_> = natives.iter().filter_map(Part::object).collect();
    for object in &objects {
        let missing = object.symbols().chain(object.dynamic_symbols()).filter(ObjectSymbol::is_undefined);
        names.extend(missing.filter_map(|symbol| symbol.name_bytes().ok()));
    }
    let settled = settled_names(natives);
    let mut wanted = FxHashSet::default();
    for name in names {
        if wanted.insert(name) && !settled.contains(name) {
            linker.require(name);
        }
    }
    let linker = input.fill(linker, &options)?;
    // A library that `-l` names may use any symbol with a name that C can spell, and what loads a shared one any at all.
    let is_open = |word| matches!(word, "-shared" | "-r" | "-rdynamic" | "-E" | "-export-dynamic" | "--export-dynamic");
    let module = match arguments.iter().flat_map(|argument| linker_words(argument)).any(is_open) {
        true => linker.finish(),
        false => linker.finish_exporting(|name| wanted.contains(name) || !is_mangled_by_rustc(name)),
    };
    let output = module.and_then(|module| module.emit_object(&options)).map_err(|error| input.error(&error))?;
    crate::show(&output.report, input, None)?;
    Ok(output.contents)
}
