# shellcheck shell=bash disable=SC2154
# The mono group of setup.sh, which reads this file and defines $cache and the functions used here.
# The only MonoVM with EventPipe that runs on a Linux host is the WebAssembly one, and its prebuilt module leaves
# the diagnostics component out. So it is linked again, as the wasm-tools workload would do it.

readonly MONO_VERSION=10.0.12 EMSCRIPTEN=3.1.58 EMSCRIPTEN_NODE=26.10.0

# Emscripten's prebuilt libc++ will do, and building the one for -fwasm-exceptions takes minutes.
link_monovm() {
  local work=$1/work
  local pack=$work/packages/microsoft.netcore.app.runtime.mono.browser-wasm/$MONO_VERSION/runtimes/browser-wasm
  local native=$pack/native
  mkdir -p "$work"
  cp "$scripts/../tests/workloads/monovm/Runtime.csproj" "$work"
  # The runtime was made for Emscripten 3.1.56, which still had these two.
  echo 'var _scriptDir; Module.ready = readyPromise;' >"$work/older.js"
  (
    cd "$work" || exit
    "$scripts/dotnet.sh" msbuild -restore -t:Tables "-p:MonoVersion=$MONO_VERSION" \
      "-p:RestorePackagesPath=$work/packages" || exit
    PATH=$cache/emscripten-$EMSCRIPTEN/bin:$PATH WASM_ENABLE_EVENTPIPE=1 WASM_ENABLE_EH=1 WASM_ENABLE_SIMD=1 \
      emcc "@$native/src/emcc-default.rsp" "@$native/src/emcc-link.rsp" -O1 -fwasm-exceptions -msimd128 \
      -DGEN_PINVOKE=1 -DINVARIANT_TIMEZONE=1 -I. "-I$native/include/mono-2.0" "-I$native/include/wasm" \
      -sEXPORT_ES6=1 -lexports.js -nostdlib++ -lc++-noexcept -lc++abi -lunwind -Wl,--export=__cpp_exception \
      --pre-js older.js --pre-js "$native/src/es6/dotnet.es6.pre.js" --js-library "$native/src/es6/dotnet.es6.lib.js" \
      --extern-post-js "$native/src/es6/dotnet.es6.extpost.js" "$native"/src/*.c \
      "$native"/libmono-component-{diagnostics_tracing,marshal-ilgen,debugger-stub,hot_reload-stub}-static.a \
      "$native"/libmono{-ee-interp,-icall-table,-profiler-browser,-wasm-eh-wasm,-wasm-simd,sgen-2.0}.a \
      "$native"/lib{System.*,icu*,brotli*,z}.a -o "$1/dotnet.native.js"
  ) &>"$1/build.log" || fail "MonoVM did not link (it needs a .NET 10 SDK):" "$(tail -n 20 "$1/build.log")"
  cp "$native"/{dotnet{,.runtime,.diagnostics}.js,package.json,System.Private.CoreLib.dll} "$pack"/lib/net10.0/*.dll "$1"
  rm -rf "$work"
}

monovm() {
  can_have "Emscripten, and with it MonoVM" || return 0
  sdk
  # Its Node.js also runs the result.
  in_place "emscripten-$EMSCRIPTEN" "emscripten=$EMSCRIPTEN" "nodejs=$EMSCRIPTEN_NODE"
  cached "monovm-$MONO_VERSION" link_monovm
}
