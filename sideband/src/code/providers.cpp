#include "code/providers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "code/ranges.hpp"

namespace ptsb::code {
namespace {

// A provider may return all of a guest's memory, of which little runs, so only this much is copied.
constexpr std::uint64_t most_copied = 1 << 20;

}  // namespace

MappedRange range_of(const model::Origin& origin) {
  return {origin.pid,  origin.begin, origin.end,          origin.offset,
          origin.name, origin.time,  origin.record_offset};
}

Providers::Claim& Providers::claim_of(const model::Origin& origin) {
  if (const auto known = claims_.find(&origin); known != claims_.end()) return known->second;
  const MappedRange mapping = range_of(origin);
  const auto first = std::ranges::find_if(
      providers_, [&](const auto& provider) { return provider && provider->provides(mapping); });
  return claims_[&origin] = {first != providers_.end() ? first->get() : nullptr};
}

std::optional<CodeRange> Providers::locate(const model::Origin& origin, Address address) {
  if (providers_.empty()) return {};
  auto& [provider, copies] = claim_of(origin);
  if (provider == nullptr) return {};

  const Address block{raw(address) / most_copied * most_copied};
  CodeRange room = clip({.begin = origin.begin, .end = origin.end}, block,
                        block + std::min(most_copied, last_address - block));
  const auto next = copies.upper_bound(address);
  if (next != copies.end()) room.end = std::min(room.end, next->first);
  if (next != copies.begin()) {
    const auto& [begin, copy] = *std::prev(next);
    const Address end = begin + copy.bytes.size();
    if (address < end) return CodeRange{begin, end, &copy.use.code};
    room.begin = std::max(room.begin, end);
  }

  const std::optional<ProvidedCode> code = provider->read(range_of(origin), address);
  if (!code) {
    const Missing& missing = search_.keep(Missing{GapCause::no_code_in_file, origin.name,
                                                  "its code provider has nothing at this address"});
    return CodeRange{.begin = address, .end = address + 1, .missing = &missing};
  }
  if (address < code->begin || address - code->begin >= code->bytes.size()) {
    throw pevent::Exception(
        {.file = origin.name,
         .cause = fmt::format("asked for address {:#x}, its code provider gave {} bytes at {:#x}",
                              raw(address), code->bytes.size(), raw(code->begin))});
  }
  const Address begin = std::max(room.begin, code->begin);
  const Bytes rest = code->bytes.subspan(begin - code->begin);
  const Bytes wanted = rest.first(std::min<std::uint64_t>(rest.size(), room.end - begin));
  Copy& copy = copies.emplace(begin, Copy{{wanted.begin(), wanted.end()}}).first->second;
  copy.file.bytes = copy.bytes;
  copy.use = make_found_file(copy.file, CodeFile::Kind::provided, origin.name, Proof::provided, {});
  search_.index(copy.use);
  return CodeRange{begin, begin + copy.bytes.size(), &copy.use.code};
}

}  // namespace ptsb::code
