// Finds the basic block at an address. A CodeView names one version of a program's and the kernel's
// code, and a CodeCursor looks up addresses in it and caches the answers.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "code/lookups.hpp"
#include "timeline/timeline.hpp"
#include "walk/blocks.hpp"

namespace ptsb::flow {

// Code comes from three histories, each with versions of its own: a program's mappings, the JIT
// code that lies over them, and the kernel.
enum Layer : std::uint8_t { mapped_layer, jit_layer, kernel_layer };
inline constexpr std::array all_layers{mapped_layer, jit_layer, kernel_layer};
template <class T>
using ByLayer = std::array<T, all_layers.size()>;

// One version of each layer. The pointers lead into the timeline, and either may be null.
struct CodeView {
  const Program* program = nullptr;
  const History* kernel = nullptr;
  ByLayer<std::uint32_t> versions{};

  [[nodiscard]] Pid pid() const { return program != nullptr ? program->pid : no_pid; }
  [[nodiscard]] const History* history(Layer layer) const {
    if (layer == kernel_layer) return kernel;
    return program == nullptr ? nullptr : layer == jit_layer ? &program->jit : &program->mapped;
  }
  [[nodiscard]] const model::AddressSpace* space(Layer layer) const {
    const History* all = history(layer);
    return all != nullptr ? &(*all)[versions[layer]].space : nullptr;
  }
  // Null if nothing is mapped there.
  [[nodiscard]] const model::Mapping* mapping_at(Address address) const;
  // Keeps only the kernel's layer or only the user's, so that more segments share a view and its
  // cache.
  [[nodiscard]] CodeView for_privilege(bool in_kernel) const {
    if (in_kernel) return {nullptr, kernel, {0, 0, versions[kernel_layer]}};
    return {program, nullptr, {versions[mapped_layer], versions[jit_layer], 0}};
  }

  auto operator<=>(const CodeView&) const = default;
  // The default would call memcmp.
  bool operator==(const CodeView& other) const {
    return program == other.program && kernel == other.kernel && versions[0] == other.versions[0] &&
           versions[1] == other.versions[1] && versions[2] == other.versions[2];
  }
};

// Which older versions would have given the same code at the addresses that were looked up. This
// lets one walk stand for many versions.
struct VersionDependence {
  ByLayer<std::uint32_t> replaced{};  // versions before these may have other code there
  std::uint32_t loaded = 0;           // JIT versions before this one lack some of it
  bool unordered = false;             // some of it was mapped by records whose order is not known
  bool assumed = false;               // some of it may not be what ran, in any version

  void add(const VersionDependence& other) {
    for (const Layer layer : all_layers) {
      replaced[layer] = std::max(replaced[layer], other.replaced[layer]);
    }
    loaded = std::max(loaded, other.loaded);
    unordered = unordered || other.unordered;
    assumed = assumed || other.assumed;
  }
  [[nodiscard]] bool is_none() const {
    return (replaced[0] | replaced[1] | replaced[2] | loaded) == 0 && !unordered && !assumed;
  }
};

// The file behind `address` or the reason that there is none, for the widest range around it with
// the same answer.
code::CodeRange locate(const code::CodeFinder& finder, const CodeView& view, Address address,
                       Mode mode);

// Each job has its own.
class CodeCursor {
 public:
  // Addresses that all lie in one section, or all lack code for one reason.
  struct Range {
    Address begin{};
    std::uint64_t size = 0;
    Section* section = nullptr;
    const code::Missing* missing = nullptr;
    VersionDependence dependence;
    bool meets_jit_code = false;           // in any version
    std::uint32_t oldest_jit_version = 0;  // that has the same blocks there

    [[nodiscard]] bool holds(Address address) const { return address - begin < size; }
  };

  CodeCursor(const code::CodeFinder& finder, SharedBlocks& blocks)
      : finder_(finder), blocks_(blocks) {}

  // Sets the code that the following calls look in.
  void select(const CodeView& view, Mode mode) {
    selection_ = ++serials_;
    dependence_ = {};
    if (current_ == nullptr || view != view_ || mode != mode_) change_view(view, mode);
  }
  // Covers all the code that has been looked up since select().
  [[nodiscard]] const VersionDependence& dependence() const { return dependence_; }
  [[nodiscard]] Mode mode() const { return mode_; }
  // Identifies the selected view and mode, as a key for caches.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  // Null if there is no code; missing() then says why.
  BlockNode* block_at(Address address) { return placed_block_at(address).node; }
  PlacedBlock placed_block_at(Address address) {
    const CachedBlock& cached = cached_blocks_[slot_of(address)];
    if (cached.address == address &&
        (cached.serial == serial_of_files_ || cached.serial == selection_)) [[likely]] {
      return cached.block;
    }
    return cache_block(address);
  }
  // The block at the target or at the end of `from`. Null unless both lie in one section.
  BlockNode* linked(BlockNode& from, Address from_address, bool taken) {
    BlockNode* const known = from.links[taken].load(std::memory_order_acquire);
    return known != nullptr ? known : link(from, from_address, taken);
  }
  [[nodiscard]] const code::Missing& missing() const { return *missing_; }

  // What the finder has answered since the last call.
  code::Lookups take_lookups() { return std::exchange(lookups_, {}); }

  Range range_at(Address address);
  // The file that holds the code at an address, and the offset in it. Null and 0 if there is none.
  std::pair<const CodeFile*, std::uint64_t> file_at(Address address) {
    const Range range = range_at(address);
    if (range.section == nullptr) return {};
    return {&range.section->file, range.section->offset + (address - range.begin)};
  }
  const BlockNode* prefix(const BlockNode& node, std::uint64_t size) {
    return blocks_.prefix(node, size);
  }

 private:
  struct Ranges {
    std::uint64_t serial = 0, serial_of_files = 0;
    std::vector<Range> sorted;
  };

  // A recent answer of block_at(), which mostly serves returns and indirect branches.
  struct alignas(32) CachedBlock {
    Address address{};
    std::uint64_t serial = 0;
    PlacedBlock block{};
  };
  // Code that differs between versions has the serial of one select(), so that the next counts it
  // in dependence() again. This says where it still holds.
  struct Validity {
    std::uint64_t serial = 0;  // that of its CachedBlock
    std::uint64_t serial_of_files = 0;
    VersionRange jit_versions;
    VersionDependence dependence;
  };
  // The cache starts small, since a recording can have thousands of short traces.
  static constexpr unsigned least_cache_bits = 8, most_cache_bits = 12;

  [[nodiscard]] std::size_t slot_of(Address address) const {
    return raw(address) * 0x9e3779b97f4a7c15 >> cache_shift_;
  }
  PlacedBlock cache_block(Address address);
  void change_view(const CodeView& view, Mode mode);
  BlockNode* find_block(Address address);
  BlockNode* link(BlockNode& from, Address from_address, bool taken);
  Range find_range(Address address);
  [[nodiscard]] bool is_out_of_reach(Address address) const {
    return mode_ != Mode::bits64 && raw(address) >> 32 != 0;
  }

  const code::CodeFinder& finder_;
  code::Lookups lookups_;
  BlockCache blocks_;
  std::map<std::pair<CodeView, Mode>, Ranges> views_;
  // Numbers from one counter: the last given out, that of the view, that of the view with no
  // JIT code, and that of this select().
  std::uint64_t serials_ = 0, serial_ = 0, serial_of_files_ = 0, selection_ = 0;
  VersionDependence dependence_;
  std::vector<CachedBlock> cached_blocks_{1 << least_cache_bits};
  std::vector<Validity> validities_{1 << least_cache_bits};  // one for each
  unsigned cache_shift_ = 64 - least_cache_bits;
  std::size_t cache_misses_ = 0;
  CodeView view_;
  Mode mode_ = Mode::bits64;
  Ranges* current_ = nullptr;
  Range recent_;  // that of the last block found, or empty
  const code::Missing* missing_ = nullptr;
};

}  // namespace ptsb::flow
