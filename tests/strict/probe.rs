//! Probes: compiled functions that set a rounding mode, do one operation, and report its result and its flags.

use std::ffi::{CString, c_void};
use std::fmt::Write;
use std::process::Command;

use num_bigint::BigUint;

use crate::common::{run_bounded, succeeded};
use crate::operations::{Lane, Operation};
use crate::reference::{Mode, Number, power};

pub const DECLARATIONS: &str =
    "declare i32 @fesetround(i32)\ndeclare i32 @feclearexcept(i32)\ndeclare i32 @fetestexcept(i32)\n";
/// `FE_ALL_EXCEPT`
const ALL_FLAGS: u32 = 0x3d;
/// A register of narrow lanes is loaded whole, so that what lies beyond the operand's own lanes is known.
const LOADED_LANES: usize = 16;

/// The number of lanes of a vector, or none for a scalar.
pub type Shape = Option<usize>;

impl Lane {
    fn bits(self) -> u32 {
        match self {
            Lane::Float(format) => format.bits,
            Lane::Int(bits) => bits,
        }
    }

    /// The distance between two lanes in a probe's memory.
    fn stride(self) -> usize {
        self.bits().next_power_of_two().div_ceil(8) as usize
    }

    pub fn spelled(self, shape: Shape) -> String {
        let lane = if let Lane::Float(format) = self { format.name.to_owned() } else { format!("i{}", self.bits()) };
        shape.map_or(lane.clone(), |lanes| format!("<{lanes} x {lane}>"))
    }

    fn mangled(self, shape: Shape) -> String {
        let kind = match self {
            Lane::Float(format) if format.name == "bfloat" => "bf",
            Lane::Float(_) => "f",
            Lane::Int(_) => "i",
        };
        format!("{}{kind}{}", shape.map_or(String::new(), |lanes| format!("v{lanes}")), self.bits())
    }

    pub fn one(self) -> BigUint {
        if let Lane::Float(format) = self { format.encode(&Number::new(1, 0), Mode::Nearest).0 } else { 1u8.into() }
    }

    /// Memory for an operand, full of what raises a flag if it is computed with.
    pub fn hazards(self) -> Vec<u8> {
        let hazard = match self {
            Lane::Float(format) => format.encode(&Number::Nan { signalling: true }, Mode::Nearest).0,
            Lane::Int(bits) => power(i64::from(bits) - 1) - 1u8,
        };
        let mut memory = vec![0; LOADED_LANES * self.stride()];
        (0..LOADED_LANES).for_each(|at| self.write(&mut memory, at, &hazard));
        memory
    }

    pub fn write(self, memory: &mut [u8], at: usize, bits: &BigUint) {
        let mut bytes = bits.to_bytes_le();
        bytes.resize(self.stride(), 0);
        memory[at * self.stride()..][..self.stride()].copy_from_slice(&bytes);
    }

    pub fn read(self, memory: &[u8], at: usize) -> BigUint {
        BigUint::from_bytes_le(&memory[at * self.stride()..][..self.stride()]) % power(self.bits().into())
    }

    /// Instructions that define `%xN` from the memory at `%pN`.
    fn load(self, text: &mut String, n: usize, shape: Shape) -> std::fmt::Result {
        let lane = self.spelled(None);
        let is_loaded_whole = matches!(self.bits(), 16 | 32 | 64);
        let whole = self.spelled(Some(if is_loaded_whole { LOADED_LANES } else { shape.unwrap_or(1) }));
        writeln!(text, "  %w{n}.0 = bitcast {whole} poison to {whole}")?;
        let last = if is_loaded_whole {
            writeln!(text, "  %w{n}.1 = load volatile {whole}, ptr %p{n}, align 1")?;
            1
        } else {
            for at in 0..shape.unwrap_or(1) {
                writeln!(text, "  %p{n}.{at} = getelementptr i8, ptr %p{n}, i64 {}", at * self.stride())?;
                writeln!(text, "  %l{n}.{at} = load {lane}, ptr %p{n}.{at}, align 1")?;
                writeln!(text, "  %w{n}.{} = insertelement {whole} %w{n}.{at}, {lane} %l{n}.{at}, i64 {at}", at + 1)?;
            }
            shape.unwrap_or(1)
        };
        let Some(lanes) = shape else { return writeln!(text, "  %x{n} = extractelement {whole} %w{n}.{last}, i64 0") };
        let mask = Vec::from_iter((0..lanes).map(|at| format!("i32 {at}"))).join(", ");
        writeln!(text, "  %x{n} = shufflevector {whole} %w{n}.{last}, {whole} poison, <{lanes} x i32> <{mask}>")
    }
}

impl Operation {
    /// Writes a probe of the intrinsic, or of a `library` function in its place, and declares what it calls.
    pub fn write_probe(&self, text: &mut String, name: &str, shape: Shape, library: Option<&str>) -> std::fmt::Result {
        writeln!(text, "define i32 @{name}(i32 %mode, ptr %out, ptr %p0, ptr %p1, ptr %p2) strictfp {{")?;
        let mut types = Vec::new();
        let mut args = Vec::new();
        let mut callee = format!("llvm.experimental.constrained.{}", self.stem);
        if self.predicate.is_none() {
            write!(callee, ".{}", self.result.mangled(shape))?;
        }
        for (n, &(lane, _)) in self.operands.iter().enumerate() {
            let shape = if self.stem == "powi" && n == 1 { None } else { shape };
            lane.load(text, n, shape)?;
            types.push(lane.spelled(shape));
            args.push(format!("{} %x{n}", lane.spelled(shape)));
            if lane != self.result && self.stem != "powi" && (n == 0 || self.predicate.is_none()) {
                write!(callee, ".{}", lane.mangled(shape))?;
            }
        }
        if let Some(function) = library {
            callee = function.to_owned();
        } else {
            for word in
                self.predicate.into_iter().chain(self.takes_mode.then_some("round.dynamic")).chain(["fpexcept.strict"])
            {
                types.push("metadata".into());
                args.push(format!("metadata !\"{word}\""));
            }
        }
        let result = self.result.spelled(shape);
        writeln!(
            text,
            "  call i32 @fesetround(i32 %mode) strictfp\n  call i32 @feclearexcept(i32 {ALL_FLAGS}) strictfp"
        )?;
        writeln!(text, "  %result = call {result} @{callee}({}) strictfp", args.join(", "))?;
        writeln!(
            text,
            "  %flags = call i32 @fetestexcept(i32 {ALL_FLAGS}) strictfp\n  call i32 @fesetround(i32 0) strictfp"
        )?;
        for at in 0..shape.unwrap_or(1) {
            let lane = self.result.spelled(None);
            match shape {
                Some(_) => writeln!(text, "  %r{at} = extractelement {result} %result, i64 {at}")?,
                None => writeln!(text, "  %r{at} = bitcast {result} %result to {result}")?,
            }
            writeln!(text, "  %out{at} = getelementptr i8, ptr %out, i64 {}", at * self.result.stride())?;
            writeln!(text, "  store {lane} %r{at}, ptr %out{at}, align 1")?;
        }
        writeln!(text, "  ret i32 %flags\n}}")?;
        let declaration = format!("declare {result} @{callee}({})\n", types.join(", "));
        if !text.contains(&declaration) {
            *text += &declaration;
        }
        Ok(())
    }
}

/// Compiled probes, linked by `cc` with the C library's mathematics. They stay loaded.
pub struct Library(*mut c_void);

pub struct Probe(unsafe extern "C" fn(u32, *mut u8, *const u8, *const u8, *const u8) -> u32);

impl Library {
    pub fn load(object: &[u8]) -> Library {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        std::fs::write(folder.path().join("probes.o"), object).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(folder.path()).args(["-shared", "-Wl,-z,defs", "probes.o", "-o", "probes.so", "-lm"]);
        succeeded(run_bounded(cc)).unwrap();
        let path = CString::new(folder.path().join("probes.so").to_str().unwrap()).unwrap();
        // SAFETY: the library has no constructors.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        assert!(!handle.is_null(), "cannot load the probes");
        Library(handle)
    }

    pub fn probe(&self, name: &str) -> Probe {
        let name = CString::new(name).unwrap();
        // SAFETY: the handle is open, and each probe has this signature.
        Probe(unsafe { std::mem::transmute::<*mut c_void, Option<_>>(libc::dlsym(self.0, name.as_ptr())) }.unwrap())
    }
}

impl Probe {
    /// Gives the flags. All the memory comes from `hazards`.
    pub fn run(&self, mode: Mode, result: &mut [u8], operands: &[Vec<u8>]) -> u32 {
        let [a, b, c] = [0, 1, 2].map(|n| operands.get(n).map_or(std::ptr::null(), Vec::as_ptr));
        // SAFETY: a probe stays within that memory, and puts the rounding mode back.
        unsafe { self.0(mode as u32, result.as_mut_ptr(), a, b, c) }
    }
}
