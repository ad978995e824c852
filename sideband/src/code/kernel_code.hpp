// Finds the bytes at a kernel address: in a kcore if possible, since it has the running kernel's
// patches, and otherwise in vmlinux or a module's file. BPF programs come from the recording.
#pragma once

#include <map>

#include "code/kernel_image.hpp"
#include "code/module_image.hpp"

namespace ptsb::code {

class KernelCode {
 public:
  // `text` is the Backing::kernel origin; it is empty if the recording has none.
  KernelCode(Search& search, const CodeSearch& options, const RecordedFacts& facts,
             const model::Origin& text)
      : search_(search),
        facts_(facts),
        sources_(search, options, facts),
        image_(search, sources_, text) {}

  KernelImage& image() { return image_; }

  // `origin` is the kernel, a module or a KSYMBOL range.
  CodeRange locate(const model::Origin& origin, Address address);
  CodeRange locate_unmapped(Address address);
  std::optional<Function> function_at(const CodeFile& file, Address address);

 private:
  struct Module {
    KeptResult answer;
    std::optional<ModuleImage> linked;
  };

  // These narrow `range` to the addresses that the result holds for, and return true if they found
  // bytes.
  bool from_kcore(const std::string& name, Address address, CodeRange& range);
  bool from_vmlinux(Address address, CodeRange& range);
  bool from_bpf_programs(const model::Origin& origin, CodeRange& range);
  CodeRange from_module_file(const model::Origin& origin, Address address);
  Module find_module(const model::Origin& origin);
  bool kcore_holds_module(const model::Origin& origin);
  bool kcore_holds_symbol(const model::Origin& origin);

  Search& search_;
  const RecordedFacts& facts_;
  KernelSources sources_;
  KernelImage image_;
  std::map<std::pair<std::string, Address>, Module> modules_;
  std::map<const CodeFile*, const Kallsyms*> module_symbols_;
  std::map<std::pair<const CodeFile*, Address>, Address> named_ranges_;  // KSYMBOL: end to begin
  const File* bpf_file_ = nullptr;
  std::map<const std::uint8_t*, std::uint64_t> bpf_offsets_;  // in that file
};

}  // namespace ptsb::code
