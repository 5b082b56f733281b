//! The kernel's helper functions.

use crate::ir::Type;

/// A helper, by its number in `linux/bpf.h`, where each is described.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Helper {
    pub(super) number: u32,
    pub(super) result: Type,
}

macro_rules! helpers {
    ($($result:ident: $($name:ident = $number:literal),*;)*) => {$($(
        #[doc = concat!("Helper ", $number, ", which gives a [`Type::", stringify!($result), "`].")]
        pub const $name: Helper = Helper::new($number, Type::$result);
    )*)*};
}

impl Helper {
    /// A helper that has no constant here. The result may be [`Type::VOID`].
    pub const fn new(number: u32, result: Type) -> Helper {
        Helper { number, result }
    }

    helpers! {
        PTR: MAP_LOOKUP_ELEM = 1, GET_CURRENT_TASK = 35, RINGBUF_RESERVE = 131, TASK_STORAGE_GET = 156,
            GET_CURRENT_TASK_BTF = 158;
        VOID: RINGBUF_SUBMIT = 132, RINGBUF_DISCARD = 133;
        I32: GET_PRANDOM_U32 = 7, GET_SMP_PROCESSOR_ID = 8;
        I64: MAP_UPDATE_ELEM = 2, MAP_DELETE_ELEM = 3, KTIME_GET_NS = 5, TRACE_PRINTK = 6, SKB_STORE_BYTES = 9,
            L3_CSUM_REPLACE = 10, L4_CSUM_REPLACE = 11, TAIL_CALL = 12, GET_CURRENT_PID_TGID = 14,
            GET_CURRENT_UID_GID = 15, GET_CURRENT_COMM = 16, REDIRECT = 23, PERF_EVENT_OUTPUT = 25, SKB_LOAD_BYTES = 26,
            GET_STACKID = 27, CSUM_DIFF = 28, SKB_PULL_DATA = 39, XDP_ADJUST_HEAD = 44, REDIRECT_MAP = 51,
            XDP_ADJUST_TAIL = 65, GET_STACK = 67, GET_CURRENT_CGROUP_ID = 80, SEND_SIGNAL = 109, PROBE_READ_USER = 112,
            PROBE_READ_KERNEL = 113, PROBE_READ_USER_STR = 114, PROBE_READ_KERNEL_STR = 115, KTIME_GET_BOOT_NS = 125,
            RINGBUF_OUTPUT = 130, FOR_EACH_MAP_ELEM = 164, SNPRINTF = 165, GET_FUNC_IP = 173, GET_ATTACH_COOKIE = 174,
            LOOP = 181, STRNCMP = 182, GET_FUNC_RET = 184, XDP_LOAD_BYTES = 189, XDP_STORE_BYTES = 190;
    }
}
