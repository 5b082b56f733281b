//! The `chainsel` command. It uses only the library's public interface.

mod allocator;
mod args;
mod drivers;
mod files;
mod input;
mod output;
mod progress;
#[cfg(feature = "jit")]
mod run;
mod trace;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use args::{Cli, Command, Emit};
use chainsel::{Output, Report};
use clap::CommandFactory;
use input::{Input, printable};
use output::{say, write};

const USAGE_FAILURE: u8 = 2;

fn main() -> ExitCode {
    allocator::reuse_pages();
    let outcome = match args::parse() {
        Ok(cli) => carry_out(cli),
        Err(mistake) if mistake.use_stderr() => {
            let _ = mistake.print();
            return ExitCode::from(USAGE_FAILURE);
        }
        Err(help) => print_help(&help),
    };
    let Err(message) = outcome else { return ExitCode::SUCCESS };
    // If even this cannot be written, the exit status alone must tell.
    if !message.is_empty() {
        let _ = say(&message);
    }
    ExitCode::FAILURE
}

/// Answers `--help` or `--version`. A terminal gets it in colour.
fn print_help(help: &clap::Error) -> Result<(), String> {
    if io::stdout().is_terminal() {
        return help.print().map_err(|error| output::failure("to standard output", &error));
    }
    write(Path::new("-"), help.render().to_string().as_bytes())
}

fn carry_out(mut cli: Cli) -> Result<(), String> {
    match cli.command.take() {
        None => compile(&cli),
        #[cfg(feature = "jit")]
        Some(Command::Run { tools, settings, input, arguments }) => {
            trace::start(&settings.trace);
            Input::read(&[input], false)
                .and_then(|input| run::run(&input, settings.options(input.weight()), arguments, &tools))
        }
        Some(Command::Driver(driver)) => driver.run(),
        Some(Command::Coverage(machine)) => chainsel::coverage(&machine.options())
            .map_err(|error| format!("chainsel: error: {error}"))
            .and_then(|table| write(Path::new("-"), table.as_bytes())),
        Some(Command::Passes(machine)) => {
            let stages = chainsel::passes(&machine.options()).map_err(|error| format!("chainsel: error: {error}"))?;
            let line =
                |(stage, passes): (&str, Vec<&str>)| format!("{}\n", [vec![stage], passes].concat().join("\n  "));
            write(Path::new("-"), stages.into_iter().map(line).collect::<String>().as_bytes())
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "chainsel", &mut script);
            write(Path::new("-"), &script)
        }
    }
}

fn compile(cli: &Cli) -> Result<(), String> {
    if cli.stop_after.is_some() && !matches!(cli.emit, Emit::Llvm | Emit::Dot | Emit::Machine) {
        return Err("chainsel: error: --stop-after needs --emit llvm, dot or machine".to_owned());
    }
    if cli.function.is_some() && !matches!(cli.emit, Emit::Html | Emit::Dot) {
        return Err("chainsel: error: --function needs --emit html or dot".to_owned());
    }
    let destination = destination(cli)?;
    let start = Instant::now();
    let exports = cli.exports.names()?;
    // An archive by itself is wanted whole, unless it is said for what.
    let mut input = Input::read(&cli.inputs, exports.is_some() || cli.inputs.len() > 1)?;
    input.exports = exports;
    trace::start(&cli.settings.trace);
    let (progress, options) = progress::Progress::start(cli.settings.options(input.weight()));
    // To be timed, reading has to be done by itself.
    if matches!(cli.emit, Emit::Obj | Emit::Null)
        && !cli.settings.time_passes
        && let Some(compiled) = input.compile_file(&options)
    {
        drop(progress);
        let output = compiled?;
        show(&output.report, &input, None)?;
        return destination.map_or(Ok(()), |path| write(&path, &output.contents));
    }
    let module = input.parse(&options)?;
    input.release();
    let reading = cli.settings.time_passes.then(|| start.elapsed());
    let text = |output: Output<String>| (output.contents.into_bytes(), output.report);
    let compiled = match cli.emit {
        Emit::Obj | Emit::Null => module.emit_object(&options).map(|output| (output.contents, output.report)),
        Emit::Asm => module.emit_assembly(&options).map(text),
        Emit::Dot => module.emit_dot(&options, cli.function.as_deref(), cli.stop_after.as_deref()).map(text),
        Emit::Html => module.emit_html(&options, cli.function.as_deref()).map(text),
        Emit::Llvm => module.emit_llvm(&options, cli.stop_after.as_deref()).map(text),
        Emit::Machine => module.emit_machine_ir(&options, cli.stop_after.as_deref()).map(text),
    };
    drop(progress);
    let (contents, report) = compiled.map_err(|error| input.error(&error))?;
    show(&report, &input, reading)?;
    destination.map_or(Ok(()), |path| write(&path, &contents))
}

fn destination(cli: &Cli) -> Result<Option<PathBuf>, String> {
    let input = &cli.inputs[0];
    let path = match (&cli.output, cli.emit) {
        (_, Emit::Null) => return Ok(None),
        (Some(path), _) => path.clone(),
        // IR would get the input's own name.
        (None, Emit::Llvm | Emit::Machine) => "-".into(),
        (None, _) if cli.inputs.len() > 1 => return Err("chainsel: error: several inputs need -o FILE".to_owned()),
        (None, _) if input == Path::new("-") => "-".into(),
        (None, Emit::Obj) => input.with_extension("o"),
        (None, Emit::Dot) => input.with_extension("dot"),
        (None, Emit::Html) => input.with_extension("html"),
        (None, Emit::Asm) => input.with_extension("s"),
    };
    if path == Path::new("-") {
        if cli.emit == Emit::Obj && io::stdout().is_terminal() {
            return Err("chainsel: error: an object file is not for a terminal; use -o FILE or --emit asm".to_owned());
        }
    } else if path
        .canonicalize()
        .is_ok_and(|path| cli.inputs.iter().flat_map(|input| input.canonicalize()).any(|input| input == path))
    {
        return Err(format!("chainsel: error: the output would overwrite the input, {}", path.display()));
    }
    Ok(Some(path))
}

fn show(report: &Report, input: &Input, reading: Option<Duration>) -> Result<(), String> {
    report.warnings().iter().try_for_each(|warning| say(&input.diagnostic("warning", warning)))?;
    report.notes().try_for_each(|note| say(&printable(note)))?;
    report.counts().try_for_each(|(name, count)| say(&format!("{count:8} {name}")))?;
    let times: Vec<_> = reading.map(|time| ("read", time)).into_iter().chain(report.times()).collect();
    let total: Duration = times.iter().map(|(_, time)| time).sum();
    let line = |name: &str, time: Duration| {
        say(&format!("{:10.2} ms {:5.1} %  {name}", time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total)))
    };
    for &(stage, time) in &times {
        line(stage, time)?;
        report.pass_times(stage).try_for_each(|(pass, time)| line(&format!("  {pass}"), time))?;
    }
    if !times.is_empty() {
        line("total", total)?;
        say(&format!("{:10} complaints of the order checker", report.order_complaints()))?;
        say(&format!("{:10} spent budgets", report.spent_budgets().map(|(_, count)| count).sum::<u64>()))?;
        report.spent_budgets().try_for_each(|(name, count)| say(&format!("{count:10}   for {name}")))?;
    }
    Ok(())
}
