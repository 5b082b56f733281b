; A CPU or a feature brings all that it implies, and the command line has the last word.
; x86-64 @second: no "ymm"
; x86-64 -mcpu=lunarlake @second: one "%ymm1, %ymm0"
; x86-64 -mattr=+avxvnni @second: one "%ymm1, %ymm0"
; x86-64 -mattr=+avx512vl,-sse4.1 @second: no "ymm"
; x86-64 -mcpu=znver3 -mattr=-crc32 @second: one "%ymm1, %ymm0"
; x86-64 @by_name: one "%ymm1, %ymm0"
; x86-64 -mattr=-avx @by_name: no "ymm"
; x86-64 -mattr=-avx @by_list: no "ymm"
; x86-64 -mattr=-sse,+sse2 @second: has "xmm"
; x86-64 -mattr=-sse: error "without SSE2"
; x86-64 -mattr=+soft-float: error "`soft-float`"
; x86-64 -mattr=-x87: error "`x87`"

define <4 x double> @second(<4 x double> %a, <4 x double> %b) {
  ret <4 x double> %b
}

define <4 x double> @by_name(<4 x double> %a, <4 x double> %b) "target-cpu"="bdver3" {
  ret <4 x double> %b
}

define <4 x double> @by_list(<4 x double> %a, <4 x double> %b) "target-features"="+avx2,+fma" {
  ret <4 x double> %b
}

define x86_fp80 @extended(x86_fp80 %x) {
  ret x86_fp80 %x
}
