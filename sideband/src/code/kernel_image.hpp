// Finds the kcore, the vmlinux and the symbols that belong to the recorded boot.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "code/kallsyms.hpp"
#include "code/search.hpp"

namespace ptsb::code {

// The kernel files that the options, the recording and the sysroot offer. Throws if a file that the
// user named is unfit.
struct KernelSources {
  KernelSources(Search& search, const CodeSearch& options, const RecordedFacts& facts);

  std::vector<Location> kcores;  // kallsyms and modules lie beside each
  const File* vmlinux = nullptr;
  std::string release;
};

// A copy of the running kernel's memory.
struct Kcore {
  const File* file = nullptr;
  const File* modules = nullptr;
};

struct Vmlinux {
  SearchResult choice;
  std::uint64_t distance = 0;  // how far KASLR moved it from the addresses that it was linked for
};

// Each part is looked for when it is first asked for.
class KernelImage {
 public:
  // `text` is the Backing::kernel origin; it is empty if the recording has none.
  KernelImage(Search& search, const KernelSources& sources, const model::Origin& text);

  const Kcore& kcore();
  const Vmlinux& vmlinux();
  const Kallsyms& symbols();
  // Every location that a kallsyms or a modules file may be read from. Opens none of them.
  [[nodiscard]] std::vector<Location> text_files() const;
  // Why there is no code for `name`.
  Missing why_missing(const std::string& name);

 private:
  Kallsyms read_kallsyms(const Location& location);
  bool accept_kcore(const Location& location);
  [[nodiscard]] std::vector<Location> cached_kcores() const;
  [[nodiscard]] FileQuery wanted_vmlinux() const;
  Vmlinux find_vmlinux();
  [[nodiscard]] std::vector<Location> kallsyms_locations() const;
  std::optional<Kallsyms> find_kallsyms();
  // How much higher the recorded kernel lay than these symbols say, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> distance_from(const Kallsyms& symbols) const;

  Search& search_;
  const KernelSources& sources_;
  std::vector<std::string> ids_;
  std::string reference_symbol_;  // the symbol that the kernel's MMAP names, such as _text
  std::optional<Address> reference_address_;  // its recorded address
  std::optional<Kcore> kcore_;
  std::string kcore_refusal_;
  std::optional<Vmlinux> vmlinux_;
  std::optional<Kallsyms> symbols_;
};

}  // namespace ptsb::code
