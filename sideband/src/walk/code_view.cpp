#include "walk/code_view.hpp"

#include <algorithm>

#include "code/ranges.hpp"
#include "packets/trace_config.hpp"

namespace ptsb::flow {
namespace {

const code::Missing unmapped{GapCause::no_mapping, {}, {}};
const code::Missing out_of_reach{GapCause::mismatch, {}, "only 64-bit code runs above 4 GiB"};
const code::Missing no_instruction{GapCause::mismatch, {}, "flow leads to bytes that are no code"};

// Short-lived processes come and go, so the cache of views is emptied at this size.
constexpr std::size_t most_views = 1024;

const model::Mapping* find_in(const model::AddressSpace* space, Address address) {
  return space != nullptr ? space->find(address) : nullptr;
}

// Narrows an answer to the unmapped range of `space` that `address` lies in.
code::CodeRange clip_to_unmapped(const code::CodeRange& found, const model::AddressSpace* space,
                                 Address address) {
  if (space == nullptr) return found;
  const auto [begin, end] = space->hole_around(address);
  return code::clip(found, begin, end);
}

VersionDependence dependence_of(const CodeView& view, Address begin, Address end) {
  VersionDependence dependence;
  const auto add = [&](Layer layer) -> const model::Mapping* {
    const History* history = view.history(layer);
    if (history == nullptr) return nullptr;
    const Version& version = (*history)[view.versions[layer]];
    const model::Mapping* mapping = version.space.find(begin);
    const History::MappingVersions arrival =
        mapping != nullptr ? history->versions_of(*mapping->origin)
                           : History::MappingVersions{0, version.last_removal};
    dependence.replaced[layer] = arrival.replaced;
    if (layer == jit_layer) dependence.loaded = arrival.added;
    return mapping;
  };
  if (is_kernel(begin)) {
    add(kernel_layer);
  } else if (view.program != nullptr) {
    if (add(jit_layer) == nullptr) add(mapped_layer);
    dependence.unordered = view.program->unordered.any_of([](auto&) { return true; }, begin, end);
  }
  return dependence;
}

}  // namespace

const model::Mapping* CodeView::mapping_at(Address address) const {
  if (is_kernel(address)) return find_in(space(kernel_layer), address);
  const model::Mapping* load = find_in(space(jit_layer), address);
  return load != nullptr ? load : find_in(space(mapped_layer), address);
}

code::CodeRange locate(const code::CodeFinder& finder, const CodeView& view, Address address,
                       Mode mode) {
  const auto in = [&](const model::Mapping& mapping, bool last) {
    return code::clip(finder.locate(*mapping.origin, address, mode, view.pid(), last),
                      mapping.begin, mapping.end);
  };
  if (is_kernel(address)) {
    const auto* mapping = view.mapping_at(address);
    const code::CodeRange found =
        mapping != nullptr
            ? in(*mapping, true)
            : clip_to_unmapped(finder.locate_in_kernel(address), view.space(kernel_layer), address);
    // A cached range would otherwise answer for user code too.
    return code::clip(found, start_of_kernel, found.end);
  }

  const model::AddressSpace* mapped = view.space(mapped_layer);
  const model::AddressSpace* jit = view.space(jit_layer);
  if (const auto* load = find_in(jit, address)) return in(*load, false);
  const auto* mapping = find_in(mapped, address);
  code::CodeRange found;
  if (mapping != nullptr) {
    // A core file shows only what was still mapped when the process's last program ended.
    const auto* at_end =
        view.program->is_last ? view.program->mapped.last().space.find(address) : nullptr;
    const auto is_anonymous = [](const model::Mapping* m) {
      return m->origin->backing == model::Backing::anonymous;
    };
    const bool last = at_end != nullptr && (at_end->origin == mapping->origin ||
                                            (is_anonymous(at_end) && is_anonymous(mapping)));
    found = in(*mapping, last);
    if (last && found.file != nullptr && found.file->kind == CodeFile::Kind::core) {
      found = code::clip(found, at_end->begin, at_end->end);
    }
  } else {
    found = clip_to_unmapped({.end = start_of_kernel, .missing = &unmapped}, mapped, address);
  }
  return clip_to_unmapped(code::clip(found, found.begin, start_of_kernel), jit, address);
}

void CodeCursor::change_view(const CodeView& view, Mode mode) {
  if (views_.size() >= most_views) views_.clear();
  const auto ranges_of = [&](const CodeView& some) -> Ranges& {
    const auto [entry, fresh] = views_.try_emplace({some, mode});
    if (fresh) entry->second.serial = ++serials_;
    return entry->second;
  };
  current_ = &ranges_of(view);
  serial_ = current_->serial;
  if (current_->serial_of_files == 0) {
    CodeView files = view;
    files.versions[jit_layer] = 0;
    current_->serial_of_files = ranges_of(files).serial;
  }
  serial_of_files_ = current_->serial_of_files;
  view_ = view;
  mode_ = mode;
  recent_ = {};
}

CodeCursor::Range CodeCursor::range_at(Address address) {
  const Range range = recent_.holds(address) ? recent_ : find_range(address);
  dependence_.add(range.dependence);
  return range;
}

CodeCursor::Range CodeCursor::find_range(Address address) {
  auto& sorted = current_->sorted;
  const auto after = std::partition_point(
      sorted.begin(), sorted.end(), [&](const Range& range) { return range.begin <= address; });
  if (after != sorted.begin() && after[-1].holds(address)) return after[-1];

  code::CodeRange found = locate(finder_, view_, address, mode_);
  lookups_.add(found);
  // Trim the new range so that it does not overlap those in the cache.
  if (after != sorted.begin())
    found = code::clip(found, after[-1].begin + after[-1].size, found.end);
  if (after != sorted.end()) found.end = std::min(found.end, after->begin);
  Range range{found.begin, found.end - found.begin, nullptr, found.missing};
  // No half-open range holds the very last address.
  if (address < found.begin || address >= found.end) return {address, 1, nullptr, &unmapped};
  range.dependence = dependence_of(view_, found.begin, found.end);
  range.dependence.assumed = found.is_assumed;
  if (view_.program != nullptr) {
    const Version& last = view_.program->jit.last();
    // A load next to it has cut it short, so it is another section in older versions.
    const Address before{std::max<std::uint64_t>(raw(found.begin), 1) - 1};
    const Address after = std::min(found.end, Address{~0ULL - 1}) + 1;
    range.meets_jit_code =
        last.last_removal != 0 || last.space.any_of([](auto&) { return true; }, before, after);
    const model::Mapping* load = find_in(view_.space(jit_layer), address);
    // What is left of a load may end its blocks elsewhere than the whole did.
    const bool is_whole =
        load != nullptr && load->begin == load->origin->begin && load->end == load->origin->end;
    if (range.meets_jit_code) {
      range.oldest_jit_version =
          is_whole ? std::max(range.dependence.replaced[jit_layer], range.dependence.loaded)
                   : view_.versions[jit_layer];
    }
  }
  if (found.file != nullptr) {
    range.section = &blocks_.section(*found.file, found.offset, range.size, mode_);
  }
  return *sorted.insert(after, range);
}

PlacedBlock CodeCursor::cache_block(Address address) {
  const std::uint32_t jit_version = view_.versions[jit_layer];
  if (CachedBlock& cached = cached_blocks_[slot_of(address)]; cached.address == address) {
    // What a version gave holds for the older ones that have the same code there.
    Validity& valid = validities_[slot_of(address)];
    if (valid.serial == cached.serial && valid.serial_of_files == serial_of_files_ &&
        valid.jit_versions.oldest <= jit_version && jit_version <= valid.jit_versions.newest) {
      dependence_.add(valid.dependence);
      cached.serial = valid.serial = selection_;
      return cached.block;
    }
  }
  BlockNode* const node = find_block(address);
  if (node == nullptr) return {};
  if (++cache_misses_ == cached_blocks_.size() && cache_shift_ > 64 - most_cache_bits) {
    cached_blocks_.assign(4 * cached_blocks_.size(), {});
    validities_.assign(cached_blocks_.size(), {});
    cache_shift_ -= 2;
  }
  const bool is_lasting = recent_.dependence.is_none() && !recent_.meets_jit_code;
  if (!is_lasting) {
    validities_[slot_of(address)] = {selection_,
                                     serial_of_files_,
                                     {recent_.oldest_jit_version, jit_version},
                                     recent_.dependence};
  }
  const PlacedBlock block{node, raw(address) - node->offset};
  cached_blocks_[slot_of(address)] = {address, is_lasting ? serial_of_files_ : selection_, block};
  return block;
}

BlockNode* CodeCursor::find_block(Address address) {
  if (is_out_of_reach(address)) {
    missing_ = &out_of_reach;
    return nullptr;
  }
  const Range range = range_at(address);
  missing_ = range.missing;
  if (range.section == nullptr) return nullptr;
  recent_ = range;
  const std::uint64_t position = address - range.begin;
  if (BlockNode* node = blocks_.block(*range.section, position)) return node;

  missing_ = &no_instruction;
  if (range.size - position >= Block::longest_instruction) return nullptr;
  // A patch or a code provider can cut one instruction into several ranges.
  std::vector<std::uint8_t> rest;
  for (Address end = range.begin + range.size; end - address < Block::longest_instruction;) {
    const Range next = range_at(end);
    if (next.section == nullptr) {
      missing_ = next.missing;
      return nullptr;
    }
    recent_.dependence.add(next.dependence);
    recent_.meets_jit_code = recent_.meets_jit_code || next.meets_jit_code;
    recent_.oldest_jit_version = view_.versions[jit_layer];
    const Bytes more = next.section->read(end - next.begin, Block::longest_instruction);
    rest.insert(rest.end(), more.begin(), more.end());
    if (BlockNode* node = blocks_.straddling(*range.section, position, rest)) return node;
    end = next.begin + next.size;
  }
  return nullptr;
}

BlockNode* CodeCursor::link(BlockNode& from, Address from_address, bool taken) {
  if (!recent_.holds(from_address)) recent_ = range_at(from_address);
  const bool only_jumps = from.tnt_needed == 0;
  taken = taken || only_jumps;
  const Address address = taken ? from.target(from_address) : from.end(from_address);
  // A target that wraps around depends on where the code is mapped.
  const bool wraps =
      taken && (from.has_16_bit_target || address != from.unwrapped_target(from_address));
  if (wraps || !recent_.holds(address) || is_out_of_reach(address)) return nullptr;
  // This finds no straddling instruction, which depends on the next mapping.
  BlockNode* const node = blocks_.block(*recent_.section, address - recent_.begin);
  if (node == nullptr) return nullptr;
  from.links[taken].store(node, std::memory_order_release);
  if (only_jumps) from.links[0].store(node, std::memory_order_release);
  return node;
}

}  // namespace ptsb::flow
