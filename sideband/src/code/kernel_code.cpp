#include "code/kernel_code.hpp"

#include <algorithm>
#include <charconv>

#include "code/once.hpp"
#include "code/ranges.hpp"
#include "support/lines.hpp"

namespace ptsb::code {
namespace {

// "[snd_hda]" and ".../snd-hda.ko.xz" both give "snd_hda".
std::string module_name(std::string_view mapped_name) {
  std::string name(pevent::support::base_name(mapped_name));
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  name = name.substr(0, name.find(".ko"));
  std::ranges::replace(name, '-', '_');
  return name;
}

constexpr const char* unpatched_warning =
    " is used for kernel code. The running kernel patches itself, so parts of its flow may be "
    "wrong or missing; record with --kcore";

}  // namespace

bool KernelCode::from_kcore(const std::string& name, Address address, CodeRange& range) {
  const File* kcore = image().kcore().file;
  if (kcore == nullptr || !kcore->elf) return false;
  const ImagePart part = image_part(*kcore->elf, address);
  range = clip(part.range, range.begin, range.end);
  if (!part.held) return false;
  range.file = &search_
                    .keep(make_found_file(*kcore, CodeFile::Kind::kernel, name, Proof::snapshot,
                                          kcore_in_sysroot))
                    .code;
  return true;
}

bool KernelCode::from_vmlinux(Address address, CodeRange& range) {
  const Vmlinux& vmlinux = image().vmlinux();
  const File* file = vmlinux.choice.use.source;
  if (file == nullptr || !file->elf) return false;
  const ImagePart part = image_part(*file->elf, address, vmlinux.distance);
  range = clip(part.range, range.begin, range.end);
  if (!part.held) return false;
  search_.warn(file->path + unpatched_warning);
  range.file = &search_.keep(vmlinux.choice.use).code;
  return true;
}

// Modules are loaded and unloaded, so the kcore may have another one at these addresses.
bool KernelCode::kcore_holds_module(const model::Origin& origin) {
  using namespace pevent::support;
  const File* modules = image().kcore().modules;
  if (modules == nullptr || search_.is_forced()) return true;
  const std::string wanted = module_name(origin.name);
  bool replaced = false;
  for (std::string_view text = as_text(modules->load_all()); !text.empty();) {
    // NAME SIZE USERS DEPENDENTS STATE ADDRESS
    std::string_view line = take_line(text);
    const bool same_name = module_name(take_word(line)) == wanted;
    const std::string_view digits = take_word(line);
    std::uint64_t size = 1;
    std::from_chars(digits.data(), digits.data() + digits.size(), size);
    for (int skipped = 0; skipped < 3; ++skipped) take_word(line);
    const Address address{parse_hex(take_word(line)).value_or(0)};
    if (address == Address{0}) continue;
    // perf moves the start from the module's base to its text, which is at most a page further.
    if (same_name) return origin.begin - address <= 0x1000;
    replaced |= address < origin.begin ? origin.begin - address < size : address < origin.end;
  }
  return !replaced;
}

// The kernel reuses the memory of BPF programs and trampolines, and fills what is free with INT3.
bool KernelCode::kcore_holds_symbol(const model::Origin& origin) {
  const File* kcore = image().kcore().file;
  if (kcore == nullptr || !kcore->elf || search_.is_forced()) return true;
  const auto& symbols = image().symbols().all();
  const auto first =
      std::ranges::lower_bound(symbols, origin.begin, {}, &Kallsyms::Symbol::address);
  if (first != symbols.end() && first->address < origin.end) {
    return first->address == origin.begin && first->name == origin.name;
  }
  constexpr std::uint8_t int3 = 0xcc;
  const auto offset = kcore->elf->offset_of(raw(origin.begin));
  return !facts_.reused_ksymbols.contains(origin.begin) &&
         (!offset || kcore->elf->load(kcore->bytes.subspan(*offset, 1))[0] != int3);
}

// The functions lie end to end in one file, since each file in memory takes a descriptor.
bool KernelCode::from_bpf_programs(const model::Origin& origin, CodeRange& range) {
  const auto function =
      facts_.bpf_functions.find({origin.begin, origin.time, origin.record_offset});
  if (function == facts_.bpf_functions.end()) return false;
  if (bpf_file_ == nullptr) {
    std::vector<std::uint8_t> all;
    for (const auto& [ksymbol, code] : facts_.bpf_functions) {
      if (bpf_offsets_.emplace(code.data(), all.size()).second)
        all.insert(all.end(), code.begin(), code.end());
    }
    bpf_file_ = &search_.files().hold(all);
  }
  range.file = &search_
                    .keep(make_found_file(*bpf_file_, CodeFile::Kind::kernel, origin.name,
                                          Proof::snapshot, {}))
                    .code;
  range.offset = bpf_offsets_.at(function->second.data());
  return true;
}

KernelCode::Module KernelCode::find_module(const model::Origin& origin) {
  Module module;
  const bool has_path = origin.name.starts_with('/');
  FileQuery wanted{origin.name,
                   search_.ids_of(origin.name, origin.build_id),
                   CodeFile::Kind::kernel,
                   has_path ? origin.name : std::string(),
                   {}};
  if (has_path) {
    // A compressed module can be used only if it has been unpacked in the same folder.
    const std::size_t suffix = origin.name.rfind(".ko.");
    if (suffix != std::string::npos) wanted.sysroot_path.resize(suffix + 3);
    wanted.add(search_.paths().at_path(wanted.sysroot_path));
  }
  SearchResult choice = search_.choose(wanted);
  const File* file = choice.use.source;
  if (file != nullptr && file->elf && file->elf->type() == ElfFile::Type::relocatable) {
    module.linked =
        link_module(*file->elf, origin.begin, origin.end - origin.begin, image().symbols());
    if (module.linked) {
      const File& text = search_.files().hold(module.linked->text);
      choice.use.code.path = text.path;
      choice.use.code.bytes = text.bytes;
      choice.use.code.mapping = text.mapping;
    } else {
      choice = {.missing = {GapCause::no_code_in_file, origin.name,
                            file->path + " has no code that fits the module's addresses"}};
    }
  }
  if (choice) {
    search_.warn(file->path + unpatched_warning);
  } else if (choice.missing.cause == GapCause::file_missing) {
    choice.missing.cause = GapCause::kernel_missing;
  }
  module.answer = search_.keep(std::move(choice));
  return module;
}

CodeRange KernelCode::from_module_file(const model::Origin& origin, Address address) {
  const Module& module =
      once(modules_, {origin.name, origin.begin}, [&] { return find_module(origin); });
  if (!module.linked) return locate_in_file(search_, module.answer, origin, address);
  module_symbols_.emplace(&module.answer.use->code, &module.linked->symbols);
  model::Origin text = origin;
  text.offset = 0;
  CodeRange located = locate_in_file(search_, module.answer, text, address);
  constexpr std::uint64_t field_size = 4;
  const auto& unlinked = module.linked->unlinked;
  const auto next = std::ranges::upper_bound(unlinked, address - origin.begin);
  if (next != unlinked.end()) located = clip(located, located.begin, origin.begin + *next);
  if (next == unlinked.begin()) return located;
  const Address field = origin.begin + *std::prev(next);
  if (address >= field + field_size) return clip(located, field + field_size, located.end);
  const Missing& missing = search_.keep(Missing{
      GapCause::kernel_missing, origin.name, "it branches to a symbol whose address is not known"});
  return {.begin = field, .end = field + field_size, .missing = &missing};
}

CodeRange KernelCode::locate(const model::Origin& origin, Address address) {
  using model::Backing;
  const std::string name = origin.backing == Backing::kernel ? kernel_name : origin.name;
  CodeRange range{.begin = origin.begin, .end = origin.end};
  if (origin.backing == Backing::kernel_symbol) {
    if (from_bpf_programs(origin, range) ||
        (kcore_holds_symbol(origin) && from_kcore(name, address, range))) {
      named_ranges_[{range.file, origin.end}] = origin.begin;
      return range;
    }
  } else if ((origin.backing != Backing::module || kcore_holds_module(origin)) &&
             from_kcore(name, address, range)) {
    return range;
  }
  if (origin.backing == Backing::module) {
    return clip(from_module_file(origin, address), range.begin, range.end);
  }
  if (origin.backing == Backing::kernel && from_vmlinux(address, range)) return range;
  range.missing = &search_.keep(image().why_missing(name));
  return range;
}

CodeRange KernelCode::locate_unmapped(Address address) {
  CodeRange range{.end = last_address};
  if (from_kcore(kernel_name, address, range) || from_vmlinux(address, range)) return range;
  range.missing = &search_.keep(image().why_missing(kernel_name));
  return range;
}

std::optional<Function> KernelCode::function_at(const CodeFile& file, Address address) {
  const auto named = named_ranges_.upper_bound({&file, address});
  if (named != named_ranges_.end() && named->first.first == &file && address >= named->second) {
    return Function{file.name, address - named->second, named->first.second - named->second};
  }
  const auto module = module_symbols_.find(&file);
  const Kallsyms& symbols = module != module_symbols_.end() ? *module->second : image().symbols();
  const Kallsyms::Symbol* symbol = symbols.function_at(address);
  if (symbol == nullptr) return {};
  return Function{symbol->name, address - symbol->address, symbols.size_of(*symbol)};
}

}  // namespace ptsb::code
