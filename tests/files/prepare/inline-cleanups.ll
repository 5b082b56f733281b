; A callee's cleanup goes on to the landing pad of the invoke that it is inlined at.
; targets: x86-64

define internal void @with_cleanup(i32 %x) alwaysinline personality ptr @__gxx_personality_v0 {
  invoke void @may_throw(i32 %x) to label %done unwind label %cleanup
done:
  ret void
cleanup:
  %pad = landingpad { ptr, i32 } cleanup
  call void @release(i32 %x) nounwind
  resume { ptr, i32 } %pad
}

; The unwinder must find the handler at the inner call.
; x86-64 after module @catches: no "@with_cleanup", no "_Unwind_Resume", one "@release", one "cleanup catch ptr null"
define i32 @catches(i32 %x) personality ptr @__gxx_personality_v0 {
  invoke void @with_cleanup(i32 %x) to label %done unwind label %caught
done:
  ret i32 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %exception = extractvalue { ptr, i32 } %pad, 0
  call void @handle(ptr %exception)
  ret i32 1
}

; A resume cannot give this pad its selector.
; x86-64 after module @selects: one "@with_cleanup"
define i32 @selects(i32 %x) personality ptr @__gxx_personality_v0 {
  invoke void @with_cleanup(i32 %x) to label %done unwind label %caught
done:
  ret i32 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  %selector = extractvalue { ptr, i32 } %pad, 1
  ret i32 %selector
}

declare void @may_throw(i32)
declare void @release(i32)
declare void @handle(ptr)
declare i32 @__gxx_personality_v0(...)
