#include "support/random/programs.hpp"

#include "support/random/dice.hpp"

namespace ptsb::test {
namespace {

class Assembler {
 public:
  Assembler(std::uint64_t seed, unsigned bits, bool rare) : dice_(seed), bits_(bits), rare_(rare) {}

  void function(const std::string& name) {
    code_.resize(symbols_.size() * Layout::slot, 0xcc);
    symbols_.push_back({name, code_.size(), Layout::slot});
  }
  void emit(std::string_view digits) {
    const synth::Code bytes = synth::hex(digits);
    code_.insert(code_.end(), bytes.begin(), bytes.end());
  }
  // An instruction that ends in a 32-bit distance to `target`.
  void branch(std::string_view opcode, std::uint64_t target) {
    emit(opcode);
    code_.resize(code_.size() + 4);
    aim(code_.size(), target);
  }
  void system_call() { emit(bits_ == 64 ? "0f05" : "cd80"); }

  // Code that stays within its function.
  void local_statement() {
    const std::uint64_t start = code_.size();
    switch (dice_.below(8)) {
      case 0:
      case 1:
        return over("0f84", "");
      case 2:
        filler();
        return branch("0f85", start);
      case 3:
        return over("e9", "");
      case 4:
        return emit(dice_.pick({"e800000000 58", "f3a4", "e200"}));  // call next; rep movs; loop
      case 5:
        if (!rare_) return filler();
        return dice_.one_in(2) ? emit("f30faee0") : over("c7f8", "0f01d5");
      default:
        return filler();
    }
  }
  void local_body() {
    for (std::uint64_t count = 2 + dice_.below(5); count > 0; --count) local_statement();
  }
  // Direct calls go only to later functions, so that calls come back.
  void calling_body(std::uint64_t index) {
    for (std::uint64_t count = 3 + dice_.below(6); count > 0; --count) {
      const std::uint64_t later = Layout::program_functions - index - 1;
      switch (dice_.below(12)) {
        case 0:
          system_call();
          break;
        case 1:
        case 2:
          emit("ffd0");
          break;
        case 3:
        case 4:
        case 5:
          branch("e8", (index + 1 + dice_.below(later)) * Layout::slot);
          break;
        default:
          local_statement();
      }
    }
  }
  void ending() { emit(dice_.pick({"c3", "c3", "f3c3", "ffe0"})); }

  synth::Mapping mapping(std::uint64_t address, const std::string& name) {
    synth::Code build_id(20);
    for (std::uint8_t& byte : build_id) byte = static_cast<std::uint8_t>(dice_.below(256));
    code_.resize(symbols_.size() * Layout::slot, 0xcc);
    return {.address = address,
            .name = name,
            .code = code_,
            .build_id = build_id,
            .symbols = symbols_,
            .bits = bits_};
  }

 private:
  // The last choice is one instruction in 64-bit code, and two in 32-bit code.
  void filler() {
    for (std::uint64_t count = 1 + dice_.below(3); count > 0; --count) {
      emit(dice_.pick({"90", "31c0", "83c001", "0f1f4000", "b878563412", "4889c3"}));
    }
  }
  // A forward branch over some fillers and `last`.
  void over(std::string_view opcode, std::string_view last) {
    branch(opcode, 0);
    const std::uint64_t after = code_.size();
    filler();
    emit(last);
    aim(after, code_.size());
  }
  void aim(std::uint64_t after, std::uint64_t target) {
    for (std::uint64_t byte = 0; byte < 4; ++byte) {
      code_[after - 4 + byte] = static_cast<std::uint8_t>((target - after) >> (8 * byte));
    }
  }

  Dice dice_;
  unsigned bits_;
  bool rare_;
  synth::Code code_;
  std::vector<synth::Symbol> symbols_;
};

std::string file_name(const std::string& stem, std::uint64_t seed, unsigned bits) {
  return stem + std::to_string(bits) + '-' + std::to_string(seed);
}

}  // namespace

synth::Thread::Addresses Layout::leaves() const {
  synth::Thread::Addresses all{function(program_functions - 1)};
  for (std::uint64_t index = 0; index < library_functions; ++index) {
    all.emplace_back(library + index * slot);
  }
  return all;
}

synth::Mapping random_program(std::uint64_t seed, const Layout& layout, bool rare) {
  Assembler code(seed, layout.bits, rare);
  code.function("main");
  code.calling_body(0);
  code.system_call();
  code.emit("ffd0");
  code.branch("e9", 0);
  for (std::uint64_t index = 1; index + 1 < Layout::program_functions; ++index) {
    code.function("function" + std::to_string(index));
    code.calling_body(index);
    code.ending();
  }
  code.function("leaf");
  code.local_body();
  code.emit("c3");
  code.function("recursive");
  code.emit("7405");
  code.branch("e8", layout.recursive() - layout.program);
  code.emit("c3");
  code.function("restorer");
  code.system_call();
  return code.mapping(layout.program, file_name("/bin/program", seed, layout.bits));
}

synth::Mapping random_library(std::uint64_t seed, const Layout& layout, bool rare) {
  Assembler code(seed, layout.bits, rare);
  for (std::uint64_t index = 0; index < Layout::library_functions; ++index) {
    code.function("library" + std::to_string(index));
    code.local_body();
    code.emit("c3");
  }
  return code.mapping(layout.library, file_name("/lib/library", seed, layout.bits));
}

synth::Mapping random_kernel(std::uint64_t seed) {
  Assembler code(seed, 64, false);
  code.function("entry");
  code.local_body();
  code.branch("e8", Layout::slot);
  code.emit("48cf");
  code.function("helper");
  code.local_body();
  code.emit("c3");
  code.function("schedule");
  code.branch("e8", 4 * Layout::slot);
  code.branch("e9", 3 * Layout::slot);
  code.function("__switch_to");
  code.emit("90 31c0 48cf");
  // perf trusts __switch_to only after it has seen this call.
  code.function("__perf_event_task_sched_out");
  code.emit("c3");
  return code.mapping(kernel_text, "kernel");
}

}  // namespace ptsb::test
