//! What can be done with a whole module: read it, and compile it to each kind of output.

use crate::gc::{self, FunctionMap};
use crate::ir::{self, Function, Module, SymbolId};
use crate::machine::{Body, Code};
use crate::pipeline::{Stop, TargetMachine};
#[cfg(feature = "reader")]
use crate::reader;
use crate::{Context, Error, Options, Output, Report, Result, combine, output, pipeline, targets};

type Writer<T> = fn(&Module, &[Code], &dyn output::Format, &Options, &mut Report) -> Result<T>;

impl Module {
    /// Reads LLVM IR, as text or as bitcode, and verifies it.
    ///
    /// ```
    /// let error = chainsel::Module::parse("define i32 @f() {\n  ret i32 %x\n}").unwrap_err();
    /// assert_eq!((error.line(), error.column()), (Some(2), Some(11)));
    /// ```
    #[cfg(feature = "reader")]
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Module> {
        Module::parse_with(text, &Options::new())
    }

    /// Like [`Module::parse`]. If the text has no data layout, it gets the byte order of the options' target. The
    /// functions of a large module are read on the options' threads.
    #[cfg(feature = "reader")]
    pub fn parse_with(text: impl AsRef<[u8]>, options: &Options) -> Result<Module> {
        reader::read(text.as_ref(), options, &|module| module.is_big_endian_for(options))
    }

    /// Like [`Module::parse_with`], for a file that has just been opened. Little of a large text is in memory at once.
    #[cfg(feature = "reader")]
    pub fn parse_file(file: std::fs::File, options: &Options) -> Result<Module> {
        match reader::read_file(&file, options, &|module| module.is_big_endian_for(options), None)? {
            reader::Outcome::Read(module) => Ok(*module),
            reader::Outcome::Compiled(_) => unreachable!("nothing was there to compile it"),
        }
    }

    #[cfg(feature = "reader")]
    fn is_big_endian_for(&self, options: &Options) -> bool {
        targets::choose(self, options).is_ok_and(|target| target.big_endian())
    }

    /// Compiles to an ELF object file.
    pub fn emit_object(self, options: &Options) -> Result<Output<Vec<u8>>> {
        self.emit_code(options, output::object)
    }

    /// Compiles to text for the target's assembler.
    pub fn emit_assembly(self, options: &Options) -> Result<Output<String>> {
        self.emit_code(options, output::assembly)
    }

    fn emit_code<T>(self, options: &Options, write: Writer<T>) -> Result<Output<T>> {
        self.compile_with(options, |module, target, report| {
            let codes = pipeline::compile(&pipeline::Workspace::default(), module, options, target, report)?;
            let start = options.time_stages.then(std::time::Instant::now);
            let contents = write(module, &codes, target, options, report)?;
            start.into_iter().for_each(|start| report.add_time("write", None, start.elapsed()));
            Ok((contents, gc::function_maps(module, &codes)?))
        })
    }

    /// The IR as it reaches instruction selection, or after the named stage or pass, as LLVM text.
    ///
    /// The stage `read` is the module as it stands, and `module` is after the passes that see all functions. The
    /// others are those that [`passes`] lists before `select`. A pass is named alone or as `STAGE/PASS`, and a function
    /// stops when that has run once, or else at the end of the stage.
    pub fn emit_llvm(self, options: &Options, stop_after: Option<&str>) -> Result<Output<String>> {
        self.compile_with(options, |module, target, report| {
            let functions = module.functions_after(stop_after, None, options, target, report)?;
            Ok((ir::print::module(module, &functions), Vec::new()))
        })
    }

    /// The machine instructions as they reach the emitter, or after a stage or pass from `select` on. The text is for
    /// people, and its layout may change.
    pub fn emit_machine_ir(self, options: &Options, stop_after: Option<&str>) -> Result<Output<String>> {
        self.compile_with(options, |module, target, report| {
            let name = stop_after.unwrap_or("allocate");
            let stop = Stop::named(name, target, options)?;
            if !stop.is_past_selection() {
                return Err(Error::invalid(format!("there are no machine instructions yet after `{name}`")));
            }
            pipeline::prepare_module(module, options, target, report, None)?;
            let functions = std::mem::take(&mut module.functions);
            let mut cx = Context::new(module, options, target);
            let mut text = String::new();
            for mut function in functions {
                let mut body = Body::default();
                pipeline::lower(&mut function, target, &mut cx, &mut body, Some(stop))
                    .map_err(|error| error.within(module, &function))?;
                text += &format!("{:?}:\n{body}\n", module.symbols[function.symbol].display_name());
            }
            report.absorb(cx.take_report());
            Ok((text, Vec::new()))
        })
    }

    /// Takes the functions out, or only one, as they are after the named stage or pass, or just before selection.
    pub(crate) fn functions_after(
        &mut self,
        stop_after: Option<&str>,
        only: Option<SymbolId>,
        options: &Options,
        target: &dyn TargetMachine,
        report: &mut Report,
    ) -> Result<Vec<Function>> {
        let stop = stop_after.map(|name| Stop::named(name, target, options)).transpose()?;
        if let Some((name, stop)) = stop_after.zip(stop)
            && stop.is_past_selection()
        {
            return Err(Error::invalid(format!("after `{name}` there are machine instructions, and no IR to show")));
        }
        match stop {
            Some(Stop { stage: "read", .. }) => {}
            Some(Stop { stage: "module", pass }) => pipeline::prepare_module(self, options, target, report, pass)?,
            _ => pipeline::prepare_module(self, options, target, report, None)?,
        }
        let mut functions = std::mem::take(&mut *self.functions);
        functions.retain(|function| only.is_none_or(|only| function.symbol == only));
        if let Some(only) = only
            && functions.is_empty()
        {
            return Err(left_out(&self.symbols[only].display_name()));
        }
        if stop.is_none_or(Stop::is_past_module) {
            let options = Options { shows_statepoints: stop.is_none(), ..options.clone() };
            let mut cx = Context::new(self, &options, target);
            for function in &mut functions {
                pipeline::transform(function, target, &mut cx, stop).map_err(|error| error.within(self, function))?;
                if stop.is_none() {
                    gc::make_explicit(function, &mut cx);
                }
            }
            report.absorb(cx.take_report());
        }
        Ok(functions)
    }

    pub(crate) fn definition(&self, name: &str) -> Result<&Function> {
        let found = self.functions.iter().find(|function| *self.symbols[function.symbol].name == *name.as_bytes());
        found.ok_or_else(|| Error::invalid(format!("the module defines no function `{name}`")))
    }

    /// Runs `work` on the module, and gives errors and warnings their places in the source.
    pub(crate) fn compile_with<T>(
        mut self,
        options: &Options,
        work: impl FnOnce(&mut Module, &dyn TargetMachine, &mut Report) -> Result<(T, Vec<FunctionMap>)>,
    ) -> Result<Output<T>> {
        ir::verify::symbols(&self)?;
        let named_at =
            ir::Origin { line: if options.triple.is_none() { self.triple_line } else { 0 }, ..ir::Origin::NONE };
        let target = targets::choose(&self, options).map_err(|error| error.at(named_at))?;
        self.code_model = options.code_model.map_or_else(|| self.stated_code_model(), Ok)?;
        if self.code_model != ir::CodeModel::Small && !target.has_code_models() {
            return Err(Error::unsupported("only the small code model is supported on this target"));
        }
        if let Some(name) = &options.explain {
            self.definition(name)?;
        }
        if let Some(rule) =
            options.disabled_rules.iter().find(|rule| !combine::rule_names().any(|known| known == *rule))
        {
            return Err(Error::invalid(format!("the combiner has no rule `{rule}`")));
        }
        let mut report = Report::default();
        let (contents, mut stack_maps) =
            work(&mut self, &*target, &mut report).map_err(|error| error.in_source(&self))?;
        stack_maps.iter_mut().for_each(|map| map.symbol = map.symbol.map(|id| self.handle(id)));
        report.warnings = report.warnings.into_iter().map(|warning| warning.in_source(&self)).collect();
        Ok(Output { contents, report, stack_maps })
    }
}

/// Gives what [`Module::parse_file`] and [`Module::emit_object`] do. Without optimization it can mostly read each function
/// just before compiling it, which takes less time and memory.
#[cfg(feature = "reader")]
pub fn compile_file(file: std::fs::File, options: &Options) -> Result<Output<Vec<u8>>> {
    let on_demand = |module: Module, unread: &reader::Unread| {
        let compiled = module.compile_with(options, |module, target, report| {
            let codes = pipeline::compile_on_demand(module, unread, options, target, report)?;
            Ok((output::object(module, &codes, target, options, report)?, gc::function_maps(module, &codes)?))
        });
        compiled.ok()
    };
    let on_demand = if options.optimize() { None } else { Some(&on_demand as reader::OnDemand) };
    match reader::read_file(&file, options, &|module| module.is_big_endian_for(options), on_demand)? {
        reader::Outcome::Read(module) => module.emit_object(options),
        reader::Outcome::Compiled(output) => Ok(*output),
    }
}

pub(crate) fn left_out(function: &str) -> Error {
    Error::invalid(format!("`{function}` gets no code of its own, since it is inlined everywhere or never used"))
}

/// The stages that run for the target and level of the options, in order, each with the names of its passes. The
/// stages keep their names, but the passes may change from version to version.
pub fn passes(options: &Options) -> Result<Vec<(&'static str, Vec<&'static str>)>> {
    let target = targets::choose(&Module::default(), options)?;
    Ok(pipeline::outline(&*target, options))
}
