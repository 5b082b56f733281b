//! What can be done with a whole module: read it, and compile it to each kind of output.

use crate::gc::{self, FunctionMap};
use crate::ir::{self, Function, Module, SymbolId};
use crate::machine::Code;
use crate::pipeline::TargetMachine;
use crate::{Context, Error, Options, Output, Report, Result, combine, output, pipeline, targets};

type Writer<T> = fn(&Module, &[Code], &dyn output::Format, &Options, &mut Report) -> Result<T>;

impl Module {
    /// Reads LLVM IR text, and verifies it.
    ///
    /// ```
    /// let error = chainsel::Module::parse("define i32 @f() {\n  ret i32 %x\n}").unwrap_err();
    /// assert_eq!((error.line(), error.column()), (Some(2), Some(11)));
    /// ```
    #[cfg(feature = "reader")]
    pub fn parse(text: impl AsRef<[u8]>) -> Result<Module> {
        Module::parse_with(text, &Options::new())
    }

    /// Like [`Module::parse`]. If the text has no data layout, it gets the byte order of the options' target.
    #[cfg(feature = "reader")]
    pub fn parse_with(text: impl AsRef<[u8]>, options: &Options) -> Result<Module> {
        let is_big_endian = |module: &Module| targets::choose(module, options).is_ok_and(|target| target.big_endian());
        let module = crate::reader::read(text.as_ref(), &is_big_endian)?;
        ir::verify::module(&module)?;
        Ok(module)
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
            start.into_iter().for_each(|start| report.add_time("write", start.elapsed()));
            Ok((contents, gc::function_maps(module, &codes)?))
        })
    }

    /// The IR as it reaches instruction selection, or after the named stage, as LLVM text.
    ///
    /// The stage `read` is the module as it stands, and `module` is after the passes that see all functions. The
    /// others are those that [`Report::times`] lists.
    pub fn emit_llvm(self, options: &Options, stop_after: Option<&str>) -> Result<Output<String>> {
        self.compile_with(options, |module, target, report| {
            let functions = module.functions_after(stop_after, None, options, target, report)?;
            Ok((ir::print::module(module, &functions), Vec::new()))
        })
    }

    /// Takes the functions out, or only one, as they are after the named stage or the last.
    pub(crate) fn functions_after(
        &mut self,
        stage: Option<&str>,
        only: Option<SymbolId>,
        options: &Options,
        target: &dyn TargetMachine,
        report: &mut Report,
    ) -> Result<Vec<Function>> {
        if stage != Some("read") {
            pipeline::prepare_module(self, options, target, report)?;
        }
        let mut functions = std::mem::take(&mut self.functions);
        functions.retain(|function| only.is_none_or(|only| function.symbol == only));
        if let Some(only) = only.filter(|_| functions.is_empty()) {
            return Err(left_out(&self.symbols[only].display_name()));
        }
        if !matches!(stage, Some("read" | "module")) {
            let options = Options {
                snapshots: stage.map(|_| String::new()),
                shows_statepoints: stage.is_none(),
                ..options.clone()
            };
            let mut cx = Context::new(self, &options, target);
            for function in &mut functions {
                transform_up_to(stage, function, target, &mut cx).map_err(|error| error.within(self, function))?;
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

pub(crate) fn left_out(function: &str) -> Error {
    Error::invalid(format!("`{function}` gets no code of its own, since it is inlined everywhere or never used"))
}

/// A failure after the stage does not hide what the function looked like before it.
fn transform_up_to(
    stage: Option<&str>,
    function: &mut Function,
    target: &dyn TargetMachine,
    cx: &mut Context,
) -> Result<()> {
    let outcome = pipeline::transform(function, target, cx);
    let Some(stage) = stage else { return outcome.map(|()| gc::make_explicit(function, cx)) };
    let mut snapshots = std::mem::take(&mut cx.report.snapshots);
    let Some(index) = snapshots.iter().position(|(name, _)| *name == stage) else {
        outcome?;
        let names: Vec<_> = snapshots.iter().skip(1).map(|(name, _)| *name).collect();
        return Err(Error::invalid(format!(
            "no stage `{stage}` runs; the stages are read, module, {}",
            names.join(", ")
        )));
    };
    *function = snapshots.swap_remove(index).1;
    Ok(())
}
