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

@first_type = external constant ptr
@second_type = external constant ptr

define internal i32 @catches_first() alwaysinline personality ptr @__gxx_personality_v0 {
  invoke void @may_throw(i32 1) to label %done unwind label %caught
done:
  ret i32 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr @first_type
  ret i32 1
}

define internal i32 @catches_second() alwaysinline personality ptr @__gxx_personality_v0 {
  invoke void @may_throw(i32 2) to label %done unwind label %caught
done:
  ret i32 0
caught:
  %pad = landingpad { ptr, i32 } catch ptr @second_type
  ret i32 2
}

; Both callees know their type by the number 1, so only one of them fits.
; x86-64 after module @two_lists: one "catch ptr @first_type", one "@catches_second"
define i32 @two_lists() {
  %a = call i32 @catches_first()
  %b = call i32 @catches_second()
  %r = add i32 %a, %b
  ret i32 %r
}

declare void @may_throw(i32)
declare void @release(i32)
declare void @handle(ptr)
declare i32 @__gxx_personality_v0(...)
