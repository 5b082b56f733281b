//! Where a program runs, and what it is given there.

use super::types::BtfType;
use crate::{Error, Result};

/// The CPU of the kernel that the object is for. Only the arguments of kprobes and uprobes depend on it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Machine {
    /// x86-64
    X86_64,
    /// Little-endian AArch64.
    Arm64,
}

/// Where a program is attached. It becomes the name of the program's section, which loaders read.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Hook<'a> {
    /// Each packet, as the driver receives it. The context is `struct xdp_md`.
    Xdp,
    /// Each packet, in traffic control. The context is `struct __sk_buff`.
    Classifier,
    /// Each packet of a socket. The context is `struct __sk_buff`.
    SocketFilter,
    /// The entry of a kernel function.
    Kprobe(&'a str),
    /// The return from a kernel function.
    Kretprobe(&'a str),
    /// The entry of a function in a program or library, as `"path:function"`.
    Uprobe(&'a str),
    /// The return from such a function.
    Uretprobe(&'a str),
    /// A tracepoint, as `"category/name"`. The context is its record.
    Tracepoint(&'a str),
    /// A tracepoint by its name alone, with its arguments as they were passed.
    RawTracepoint(&'a str),
    /// The entry of a kernel function. Its pointer arguments can be loaded through.
    Fentry(&'a str),
    /// The return from a kernel function. Its result comes after its arguments.
    Fexit(&'a str),
    /// Any other section that the loader knows. The context is taken for an array of 64-bit arguments.
    Section(&'a str),
}

/// The most arguments that the kernel passes to a tracing program, with a result.
const MAX_ARGUMENTS: usize = 13;

/// Where a program finds its arguments: the number of each one's 64-bit word in the context.
#[derive(Clone, Debug, Default)]
pub(super) struct Context {
    pub arguments: Vec<usize>,
    pub result: Option<usize>,
    /// The struct that a networking program gets.
    pub fields: Option<BtfType>,
    /// Whether the struct has `data` and `data_end`, and the program may use them.
    pub has_packet: bool,
}

impl Hook<'_> {
    pub(super) fn section(self) -> Result<String> {
        let (prefix, name) = match self {
            Hook::Xdp => ("", "xdp"),
            Hook::Classifier => ("", "classifier"),
            Hook::SocketFilter => ("", "socket"),
            Hook::Kprobe(name) => ("kprobe/", name),
            Hook::Kretprobe(name) => ("kretprobe/", name),
            Hook::Uprobe(name) => ("uprobe/", name),
            Hook::Uretprobe(name) => ("uretprobe/", name),
            Hook::Tracepoint(name) => ("tracepoint/", name),
            Hook::RawTracepoint(name) => ("raw_tracepoint/", name),
            Hook::Fentry(name) => ("fentry/", name),
            Hook::Fexit(name) => ("fexit/", name),
            Hook::Section(name) => ("", name),
        };
        if name.is_empty() || name.contains('\0') {
            return Err(Error::invalid(format!("{name:?} names nothing to attach to")));
        }
        Ok(format!("{prefix}{name}"))
    }

    pub(super) fn context(self, machine: Machine) -> Result<Context> {
        // The places of the argument registers and the result register in `struct pt_regs`.
        let (registers, result) = match machine {
            Machine::X86_64 => (vec![14, 13, 12, 11, 9, 8], 10),
            Machine::Arm64 => ((0..8).collect(), 0),
        };
        let none = Context::default();
        Ok(match self {
            Hook::Xdp => Context { fields: Some(words("xdp_md", XDP_MD)?), has_packet: true, ..none },
            Hook::Classifier | Hook::SocketFilter => {
                Context { fields: Some(words("__sk_buff", SK_BUFF)?), has_packet: self == Hook::Classifier, ..none }
            }
            Hook::Kprobe(_) | Hook::Uprobe(_) => Context { arguments: registers, ..none },
            Hook::Kretprobe(_) | Hook::Uretprobe(_) => Context { result: Some(result), ..none },
            // A system call's record starts with the common fields and the call's number.
            Hook::Tracepoint(name) if name.starts_with("syscalls/sys_enter_") || name == "raw_syscalls/sys_enter" => {
                Context { arguments: (2..8).collect(), ..none }
            }
            Hook::Tracepoint(name) if name.starts_with("syscalls/sys_exit_") || name == "raw_syscalls/sys_exit" => {
                Context { result: Some(2), ..none }
            }
            Hook::Tracepoint(_) => none,
            Hook::RawTracepoint(_) | Hook::Fentry(_) | Hook::Fexit(_) | Hook::Section(_) => {
                Context { arguments: (0..MAX_ARGUMENTS).collect(), ..none }
            }
        })
    }
}

const XDP_MD: &str = "data data_end data_meta ingress_ifindex rx_queue_index egress_ifindex";
/// Up to the first field that is not made of 32-bit words.
const SK_BUFF: &str = "len pkt_type mark queue_mapping protocol vlan_present vlan_tci vlan_proto priority ingress_ifindex \
    ifindex tc_index cb*5 hash tc_classid data data_end napi_id family remote_ip4 local_ip4 remote_ip6*4 local_ip6*4 \
    remote_port local_port data_meta";

/// A struct of 32-bit words, and of arrays of them.
fn words(name: &str, fields: &str) -> Result<BtfType> {
    let field = |field| match str::split_once(field, '*').and_then(|(name, length)| Some((name, length.parse().ok()?)))
    {
        Some((name, length)) => Ok((name, BtfType::array(&BtfType::U32, length)?)),
        None => Ok((field, BtfType::U32)),
    };
    BtfType::structure(name, &fields.split(' ').map(field).collect::<Result<Vec<_>>>()?)
}
