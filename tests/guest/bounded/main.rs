//! Lets real verifiers judge the code for random programs, and the model's warnings about it.
//!
//!     guest_bounded CHAINSEL FOLDER
//!
//! On each kernel and at each level that it has, a program must load if clang's own object does, and return what its
//! native build returns. One that gets a warning must be refused, and nine in ten of those that are refused must get
//! one. `CHAINSEL_SEED` and `CHAINSEL_CASES` choose the programs. `tests/guest/run` prepares what this needs.

mod program;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use program::Program;
use quickcheck::{Arbitrary, Gen};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest/bounded");
const LEVELS: [&str; 4] = ["v1", "v2", "v3", "v4"];
/// Each with the levels that it has. The last is the one that warnings are for.
const KERNELS: [(&str, usize); 2] = [("6.1", 3), ("6.12", 4)];
/// Each step of shrinking takes a few boots.
const MOST_SHRINKS: usize = 4;

/// A program's number and a level.
type Build = (usize, &'static str);

struct Bench {
    chainsel: PathBuf,
    folder: PathBuf,
}

#[derive(Default)]
struct Findings {
    /// By the program's number.
    failures: BTreeMap<usize, String>,
    summary: String,
    refused: usize,
    warned: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Gives what a command that must succeed has written, to both its streams.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

fn fresh(folder: &Path) {
    if folder.exists() {
        fs::remove_dir_all(folder).unwrap();
    }
    fs::create_dir_all(folder).unwrap();
}

impl Bench {
    fn file(&self, number: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("{number}.{extension}"))
    }

    fn object(&self, (number, level): Build, compiler: &str) -> PathBuf {
        self.folder.join(format!("{number}-{level}-{compiler}.o"))
    }

    fn clang(&self, number: usize, output: &Path) -> Command {
        let mut clang = Command::new(std::env::var("CLANG").unwrap_or("clang-22".into()));
        clang.args([
            "-O2",
            "-g",
            "-w",
            "-fno-strict-aliasing",
            "-target",
            "bpf",
            "-include",
            &format!("{HERE}/prelude.h"),
        ]);
        clang.arg(self.file(number, "c")).arg("-o").arg(output);
        clang
    }

    /// Writes the programs and their IR, and builds the guest's `init` with them in it.
    fn prepare(&self, programs: &[Program]) {
        fresh(&self.folder);
        let mut sources = String::new();
        let mut table = String::new();
        for (number, program) in programs.iter().enumerate() {
            let source = program.source(&format!("program{number}"));
            fs::write(self.file(number, "c"), &source).unwrap();
            let raw: &[&str] = if program.is_raw { &["-Xclang", "-disable-llvm-passes"] } else { &[] };
            run(self.clang(number, &self.file(number, "ll")).args(["-S", "-emit-llvm"]).args(raw));
            sources += &source;
            table += &if program.is_safe() { format!("program{number}, ") } else { "0, ".into() };
        }
        let header = format!("{sources}static int (*const native[])(struct xdp_md *) = {{ {table} }};\n");
        fs::write(self.folder.join("programs.h"), header).unwrap();
        fs::create_dir(self.folder.join("root")).unwrap();
        let init = format!("{HERE}/init.c");
        let flags = ["-static", "-I.", &init, "-lbpf", "-lelf", "-lz", "-o", "root/init"];
        run(Command::new("gcc").current_dir(&self.folder).args(flags));
    }

    /// What a kernel says of each build: `loads`, `differs`, or `refused` and why.
    fn verdicts(&self, kernel: &str, builds: &[Build], compiler: &str) -> Vec<String> {
        if builds.is_empty() {
            return Vec::new();
        }
        let objects = self.folder.join("root/objects");
        fresh(&objects);
        let name = |build| self.object(build, compiler).file_name().unwrap().to_string_lossy().into_owned();
        builds
            .iter()
            .for_each(|&build| fs::hard_link(self.object(build, compiler), objects.join(name(build))).unwrap());
        let console = run(Command::new(format!("{HERE}/../boot")).arg(kernel).arg(self.folder.join("root")));
        let verdicts: BTreeMap<&str, &str> =
            console.lines().filter_map(|line| line.trim_end().strip_prefix("verdict ")?.split_once(' ')).collect();
        let verdict =
            |&build| verdicts.get(&*name(build)).unwrap_or_else(|| panic!("no verdict on {build:?}:\n{console}"));
        builds.iter().map(|build| verdict(build).to_string()).collect()
    }

    fn judge(&self, programs: &[Program]) -> Findings {
        self.prepare(programs);
        let builds = |levels: usize| {
            (0..programs.len()).flat_map(move |number| LEVELS[..levels].iter().map(move |&level| (number, level)))
        };
        let compile = |&build @ (number, level): &Build| {
            let mut chainsel = Command::new(&self.chainsel);
            chainsel.args(["-O2", "--verify", &format!("-mcpu={level}")]).arg(self.file(number, "ll"));
            run(chainsel.arg("-o").arg(self.object(build, "chainsel"))).contains("will probably refuse")
        };
        let warned: Vec<Build> = builds(LEVELS.len()).filter(compile).collect();
        let mut findings = Findings::default();
        for (kernel, levels) in KERNELS {
            let all: Vec<Build> = builds(levels).collect();
            let mut fail = |(number, level): Build, what: &str| {
                let failure = findings.failures.entry(number).or_default();
                *failure += &format!("\n    at {level} on Linux {kernel}, {what}");
            };
            let mut note = |(number, level): Build, what: &str| {
                findings.summary += &format!("Program {number} at {level} on Linux {kernel}: {what}\n");
            };
            let mut refused = BTreeMap::new();
            for (&build, verdict) in all.iter().zip(self.verdicts(kernel, &all, "chainsel")) {
                match &*verdict {
                    "loads" if levels == LEVELS.len() && warned.contains(&build) => {
                        fail(build, "it loads despite a warning")
                    }
                    "loads" => {}
                    // Linux 6.1 runs a few right programs wrongly, LLVM's too. The new kernel judges the same bytes.
                    "differs" if levels < LEVELS.len() => note(build, "the kernel runs it differently"),
                    "differs" => fail(build, "it returns something else than its native build"),
                    _ => drop(refused.insert(build, verdict)),
                }
            }
            let safe: Vec<Build> = refused.keys().copied().filter(|&(number, _)| programs[number].is_safe()).collect();
            for &build @ (number, level) in safe.iter().filter(|&&build| !self.object(build, "clang").exists()) {
                run(self.clang(number, &self.object(build, "clang")).args(["-c", &format!("-mcpu={level}")]));
            }
            for (&build, verdict) in safe.iter().zip(self.verdicts(kernel, &safe, "clang")) {
                if !verdict.starts_with("refused") {
                    fail(build, &format!("clang's object loads, and ours is {}", refused[&build]));
                }
            }
            for (&build, verdict) in refused.iter().filter(|(build, _)| safe.contains(build) || !warned.contains(build))
            {
                note(build, &format!("{}, {verdict}", if safe.contains(&build) { "safe" } else { "no warning" }));
            }
            findings.refused = refused.len();
            findings.warned = refused.keys().filter(|build| warned.contains(build)).count();
            findings.summary += &format!(
                "Linux {kernel}: {} objects, {} refused, {} of those safe, {} with a warning\n",
                all.len(),
                refused.len(),
                safe.len(),
                findings.warned
            );
        }
        findings
    }

    /// The smallest part of a program that is found to fail, and how.
    fn shrink(&self, mut program: Program, mut failure: String) -> (Program, String) {
        for _ in 0..setting("CHAINSEL_SHRINKS", MOST_SHRINKS as u64) {
            let smaller: Vec<Program> = program.shrink().collect();
            let Some((number, how)) = self.judge(&smaller).failures.pop_first() else { break };
            program = smaller[number].clone();
            failure = how;
        }
        (program, failure)
    }
}

fn main() -> ExitCode {
    let [_, chainsel, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: guest_bounded CHAINSEL FOLDER")
    };
    let bench = Bench { chainsel: chainsel.into(), folder: folder.into() };
    let first = setting("CHAINSEL_SEED", 0);
    let seeds = first..first + setting("CHAINSEL_CASES", 100);
    let programs: Vec<Program> =
        seeds.map(|seed| Program::arbitrary(&mut Gen::from_size_and_seed(100, seed))).collect();
    let mut findings = bench.judge(&programs);
    print!("{}", findings.summary);
    for (&number, failure) in &findings.failures {
        println!("CHAINSEL_SEED={} CHAINSEL_CASES=1 fails:{failure}", first + number as u64);
    }
    if let Some((number, failure)) = findings.failures.pop_first() {
        let (program, failure) = bench.shrink(programs[number].clone(), failure);
        println!("The first, shrunk:{failure}\n{}", program.source("shrunk"));
        return ExitCode::FAILURE;
    }
    if 10 * findings.warned < 9 * findings.refused {
        println!("Too few of the refused objects got a warning.");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
