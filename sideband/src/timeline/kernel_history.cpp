#include "timeline/kernel_history.hpp"

namespace ptsb::flow {
namespace {

class KernelBuilder {
 public:
  explicit KernelBuilder(Timeline& timeline) : timeline_(timeline) {}

  // A kcore shows the code at one unknown time. So until its first TEXT_POKE, an address gets the
  // old bytes from that record.
  void find_originals(const Sideband& sideband) {
    for (auto record = sideband.records.rbegin(); record != sideband.records.rend(); ++record) {
      if (const auto* patched = std::get_if<model::KernelPatched>(&record->change)) {
        originals_ = originals_.with(patch(*record, patched->address, patched->before));
      }
    }
    timeline_.kernel = History({.space = originals_});
  }

  void apply(const SidebandRecord& record) {
    const model::AddressSpace& space = timeline_.kernel.last().space;
    if (const auto* mapped = std::get_if<model::KernelMapped>(&record.change)) {
      const model::Origin& origin = *mapped->origin;
      if (origin.backing == model::Backing::kernel && !timeline_.kernel_image) {
        timeline_.kernel_image = mapped->origin;
      }
      const auto added = with_originals(space.with(mapped->origin), origin.begin, origin.end);
      timeline_.kernel.add(version_by(record, added), origin);
    } else if (const auto* unmapped = std::get_if<model::KernelUnmapped>(&record.change)) {
      timeline_.kernel.add_removal(
          version_by(record, space.without(unmapped->begin, unmapped->end)));
    } else if (const auto* patched = std::get_if<model::KernelPatched>(&record.change)) {
      const auto origin = patch(record, patched->address, patched->after);
      originals_ = originals_.without(origin->begin, origin->end);
      timeline_.kernel.add(version_by(record, space.with(origin)), *origin);
    }
  }

 private:
  std::shared_ptr<const model::Origin> patch(const SidebandRecord& record, Address address,
                                             Bytes bytes) {
    std::vector<std::uint8_t>& patch_bytes = timeline_.kernel_patches;
    const std::uint64_t offset = patch_bytes.size();
    patch_bytes.insert(patch_bytes.end(), bytes.begin(), bytes.end());
    return std::make_shared<model::Origin>(model::Origin{.begin = address,
                                                         .end = address + bytes.size(),
                                                         .offset = offset,
                                                         .name = "[kernel.kallsyms]",
                                                         .backing = model::Backing::patch,
                                                         .time = record.time.value_or(Time{}),
                                                         .record_offset = record.offset});
  }

  // Lays the old bytes of patches that are still to come over a new mapping at [begin, end).
  [[nodiscard]] model::AddressSpace with_originals(model::AddressSpace space, Address begin,
                                                   Address end) {
    // Each mapping over the same patches copies them again, so bad input could exhaust memory.
    constexpr std::size_t most_repeats = 1 << 18;
    originals_.for_each(
        [&](const model::Mapping& mapping) {
          if (!covered_.insert(mapping.origin.get()).second && ++repeats_ > most_repeats) {
            throw pevent::Exception({.code = pevent::ErrorCode::limit,
                                     .offset = mapping.origin->record_offset,
                                     .cause = "patched kernel code is mapped anew too many times"});
          }
          auto part = std::make_shared<model::Origin>(*mapping.origin);
          part->offset = mapping.offset_of(mapping.begin);
          part->begin = mapping.begin;
          part->end = mapping.end;
          space = space.with(part);
        },
        begin, end);
    return space;
  }

  Timeline& timeline_;
  model::AddressSpace originals_;
  std::unordered_set<const model::Origin*> covered_;  // the originals that a mapping has covered
  std::size_t repeats_ = 0;
};

}  // namespace

void build_kernel_history(const Sideband& sideband, Timeline& timeline) {
  KernelBuilder builder(timeline);
  builder.find_originals(sideband);
  for (const SidebandRecord& record : sideband.records) builder.apply(record);
}

}  // namespace ptsb::flow
