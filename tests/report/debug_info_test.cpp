// Names and lines of an optimized program, in each form that compilers and packagers give them.
// llvm-symbolizer has the right answers.
#include <boost/test/unit_test.hpp>
#include <set>
#include <sstream>

#include "sideband/flow.hpp"
#include "sideband/symbols.hpp"
#include "support/scratch.hpp"

namespace ptsb::test {
namespace {

// The program is compiled in build/ from src/, linked as bin/app, and recorded in trace/.
class Compiled : public Scratch {
 public:
  Compiled() { must("mkdir build bin && cp -r '" PTSB_SOURCE_DIR "/tests/report/programs' src"); }

  std::string must(const std::string& command) const {  // NOLINT(modernize-use-nodiscard)
    const Outcome outcome = shell("cd '" + path().string() + "' && " + command);
    BOOST_TEST_REQUIRE(outcome.status == 0, command << ": " << outcome.err);
    return outcome.out;
  }

  // Also keeps the program as bin/reference, which later changes do not touch.
  void compile(const std::string& flags, const std::string& link = "") const {
    const std::string compiler = PTSB_CXX_COMPILER;
    must("cd build && " + compiler + " -g -O2 -fPIE " + flags +
         " -c ../src/areas.cpp ../src/start.cpp && " + compiler +
         " -nostdlib -static-pie -Wl,--build-id,-e,start " + link +
         " areas.o start.o -o ../bin/app && cp ../bin/app ../bin/reference");
  }
  void record() const { must("rm -rf trace && ptsb synth -o trace -- bin/app"); }

  // Copies files to their own paths in the sysroot.
  void add_to_sysroot(const std::string& files) const {
    must("cp --parents \"$PWD\"/" + files + " trace/sysroot");
  }

  struct Frames {
    std::string addresses;  // that ran, as the program was linked
    std::string text;       // as llvm-symbolizer prints them
  };
  [[nodiscard]] Frames frames(const std::string& folder = "trace") const {
    const Recording recording =
        Recording::open(*this / (folder + "/perf.data"), {.sysroot = *this / (folder + "/sysroot")})
            .value();
    const Symbols symbols(recording);
    std::set<std::uint64_t> seen;
    std::ostringstream addresses, text;
    Flow flow(recording);
    while (const Item* item = flow.next()) {
      const auto* batch = std::get_if<Batch>(item);
      if (batch == nullptr) continue;
      for (const Run& run : batch->runs) {
        CodePoint point = first_instruction(run);
        for (std::size_t at = 0; at < run.block->count; point = point + run.block->lengths[at++]) {
          if (!seen.insert(point.offset).second) continue;
          addresses << ' ' << point.offset;  // GNU ld gives a PIE's code its file offset as address
          for (const SourceLine& line : symbols.source(point)) {
            text << line.function << '\n' << line.file << ':' << line.line << '\n';
          }
          text << '\n';
        }
      }
    }
    return {addresses.str(), text.str()};
  }

  [[nodiscard]] std::string by_llvm(const Frames& ran) const {
    std::string text = must("llvm-symbolizer --obj bin/reference" + ran.addresses +
                            " | sed -E 's/:[0-9]+$//'");  // the column
    BOOST_TEST_REQUIRE(text.find("shapes::Square::area() const") != std::string::npos, text);
    return text;
  }

  void agrees_with_llvm(const std::string& folder = "trace") const {
    const Frames ran = frames(folder);
    BOOST_TEST(without_lambdas(ran.text) == without_lambdas(by_llvm(ran)));
    BOOST_TEST(checked(folder).find("Warning") == std::string::npos, checked(folder));
  }

  [[nodiscard]] std::string checked(const std::string& folder = "trace") const {
    return must("ptsb check " + folder);
  }
  void check_says(const std::string& words) const {
    BOOST_TEST(checked().find(words) != std::string::npos, words << " is not in " << checked());
  }

 private:
  // LLVM's demangler and GNU's spell them differently.
  static std::string without_lambdas(const std::string& text) {
    std::istringstream in(text);
    std::string kept;
    for (std::string line; std::getline(in, line);) {
      kept += (line.find("lambda") == std::string::npos ? line : "a lambda") + '\n';
    }
    return kept;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(debug_info, Compiled)

BOOST_AUTO_TEST_CASE(inlined_frames_and_whole_paths_are_those_of_llvm_symbolizer) {
  for (const char* version : {"-gdwarf-3", "-gdwarf-5", "-gdwarf-5 -gdwarf64"}) {
    BOOST_TEST_CONTEXT(version) {
      compile(version);
      record();
      agrees_with_llvm();
    }
  }
  BOOST_TEST(frames().text.find(*this / "build/../src/shapes.hpp:10\n") != std::string::npos);
}

BOOST_AUTO_TEST_CASE(a_relative_folder_of_compilation_comes_once_in_a_path) {
  must("cd src && " PTSB_CXX_COMPILER
       " -g -O2 -fPIE -fdebug-prefix-map=\"$PWD\"=./src -nostdlib "
       "-static-pie -Wl,-e,start areas.cpp start.cpp -o ../bin/app");
  record();
  BOOST_TEST(frames().text.find("\n./src/start.cpp:8\n") != std::string::npos, frames().text);
}

BOOST_AUTO_TEST_CASE(a_line_has_its_function_without_the_number_that_lto_adds) {
  compile("");
  must("objcopy --redefine-sym start=start.lto_priv.0 bin/app");
  record();
  agrees_with_llvm();
}

// The answers come from a program that never had the function.
BOOST_AUTO_TEST_CASE(a_function_that_the_linker_discarded_does_not_cover_live_code) {
  for (const std::string version : {"-gdwarf-4", "-gdwarf-5"}) {
    BOOST_TEST_CONTEXT(version) {
      compile(version + " -ffunction-sections", "-Wl,--gc-sections");
      must("mv bin/reference bin/plain");
      compile(version + " -ffunction-sections -DWITH_UNUSED_CODE", "-Wl,--gc-sections");
      must("mv bin/plain bin/reference");
      record();
      agrees_with_llvm();
    }
  }
}

BOOST_AUTO_TEST_CASE(compressed_sections_are_read) {
  compile("");
  for (const std::string method : {"zlib", "zlib-gnu", "zstd"}) {
    BOOST_TEST_CONTEXT(method) {
      must("objcopy --compress-debug-sections=" + method + " bin/reference bin/app");
      record();
      agrees_with_llvm();
    }
  }
}

BOOST_AUTO_TEST_CASE(check_says_why_a_compressed_section_cannot_be_read) {
  compile("", "-Wl,--compress-debug-sections=zstd");
  std::string program = read_file(*this / "bin/app");
  const std::string zstd_magic = "\x28\xb5\x2f\xfd";
  for (std::size_t at = 0; (at = program.find(zstd_magic, at)) != std::string::npos;) {
    program[at] = 0;
  }
  write("bin/app", program);
  record();
  check_says(
      "source lines are missing, since .debug_info cannot be read: its zstd data is damaged");
  check_says("bin/app (no source lines)\n");
}

// The answers come from a program whose DWARF is not split.
BOOST_AUTO_TEST_CASE(split_units_are_read_from_dwo_files_and_packages_and_are_packed) {
  for (const std::string version : {"-gdwarf-4", "-gdwarf-5"}) {
    BOOST_TEST_CONTEXT(version) {
      compile(version);
      must("mv bin/reference bin/plain");
      compile(version + " -gsplit-dwarf");
      must("mv bin/plain bin/reference");
      record();
      // They are at their paths on this machine, but not in the sysroot.
      check_says("-gsplit-dwarf and " + *this / "build/areas.dwo and 1 more are not found");
      BOOST_TEST(frames().text.find("area()") == std::string::npos);

      add_to_sysroot("build/*.dwo");
      agrees_with_llvm();
      must("rm -rf packed && ptsb pack trace --debug-files -o packed");
      agrees_with_llvm("packed");

      record();
      must("timeout 10 llvm-dwp build/*.dwo -o bin/app.dwp");
      add_to_sysroot("bin/app.dwp");
      agrees_with_llvm();
      must("rm -rf packed && ptsb pack trace --debug-files -o packed");
      agrees_with_llvm("packed");
    }
  }
}

BOOST_AUTO_TEST_CASE(a_dwo_file_of_another_build_is_refused) {
  compile("-gsplit-dwarf");
  record();
  compile("-gsplit-dwarf -DWITH_UNUSED_CODE");
  add_to_sysroot("build/*.dwo");
  check_says("build/areas.dwo is damaged or of another build)");
}

BOOST_AUTO_TEST_CASE(check_names_a_debug_file_of_another_build) {
  compile("-O1");
  must("objcopy --only-keep-debug bin/app bin/app.debug");
  compile("");
  must("objcopy --strip-debug --add-gnu-debuglink=bin/app.debug bin/app");
  record();
  add_to_sysroot("bin/app.debug");
  check_says("bin/app.debug is of another build");
}

BOOST_AUTO_TEST_CASE(the_debug_file_of_a_program_with_no_build_id_is_packed) {
  compile("", "-Wl,--build-id=none");
  must(
      "objcopy --only-keep-debug bin/app bin/app.debug && "
      "objcopy --strip-debug --add-gnu-debuglink=bin/app.debug bin/app");
  record();
  add_to_sysroot("bin/app.debug");
  must("ptsb pack trace --debug-files -o packed");
  agrees_with_llvm("packed");
}

// As Fedora's find-debuginfo makes it.
BOOST_AUTO_TEST_CASE(mini_debug_info_names_the_functions_of_a_stripped_program) {
  compile("");
  must(
      "objcopy --only-keep-debug bin/reference mini && objcopy --strip-debug mini && xz mini && "
      "objcopy --strip-all --add-section .gnu_debugdata=mini.xz bin/reference bin/app");
  record();
  BOOST_TEST(must("ptsb decode trace -F sym | uniq") == "start\nshapes::total_area(int)\nstart\n");

  must(
      "truncate -s 100 mini.xz && "
      "objcopy --strip-all --add-section .gnu_debugdata=mini.xz bin/reference bin/app");
  record();
  check_says("names are missing, since .gnu_debugdata cannot be read: its xz data is damaged");
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace ptsb::test
