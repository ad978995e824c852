// Finds the code of each KSYMBOL record in BPF_PROG_INFO. Addresses are reused, so only the
// BPF_EVENT record after it says which program it belongs to.
#pragma once

#include <map>

#include "code/code_finder.hpp"
#include "pevent/reader.hpp"

namespace ptsb::flow {

class BpfFunctions {
 public:
  explicit BpfFunctions(const pevent::Features& features);

  // Takes the KSYMBOL and BPF_EVENT records in file order. Skips those that cannot be read.
  void add(const pevent::Record& record);
  std::map<code::KsymbolKey, Bytes> found;

 private:
  struct Ksymbol {
    code::KsymbolKey key;
    std::uint64_t size = 0;
  };

  std::map<std::uint32_t, const pevent::Features::BpfProgram*> programs_;  // by id
  std::map<std::pair<Cpu, Address>, Ksymbol> waiting_;
};

}  // namespace ptsb::flow
