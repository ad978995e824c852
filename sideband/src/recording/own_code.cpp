#include "recording/own_code.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <iterator>

#include "code/vdso.hpp"
#include "model/mapping.hpp"
#include "sideband/file_mappings.hpp"
#include "support/descriptor.hpp"

namespace ptsb::flow {
namespace {

// Something in [begin, end) became code at that time.
struct NewCode {
  Address begin{}, end{};
  Time time{};
};

// The kernel fills this ring from its end, so the newest record is at the head.
pevent::Result<std::vector<NewCode>> read_backward_ring(const perf_event_mmap_page& page) {
  const std::uint64_t head = __atomic_load_n(&page.data_head, __ATOMIC_ACQUIRE), written = -head;
  const std::uint64_t size = page.data_size;
  if (size == 0 || static_cast<std::int64_t>(head) > 0) {
    return pevent::Error{.cause = "the event for mappings needs `write_backward`, and a ring"};
  }
  const char* const ring = reinterpret_cast<const char*>(&page) + page.data_offset;
  // Records are made of whole words, so no word lies across the end of the ring.
  const auto read = [&](std::uint64_t at, auto word) {
    std::memcpy(&word, ring + (head + at) % size, sizeof word);
    return word;
  };
  constexpr std::uint64_t word_size = 8, address_at = 16, length_at = 24;

  std::vector<NewCode> all;
  Time oldest{};
  for (std::uint64_t at = 0; at < std::min(written, size);) {
    const perf_event_header header = read(at, perf_event_header{});
    if (header.size < 2 * word_size || header.size % word_size != 0) {
      return pevent::Error{
          .cause = fmt::format("a record in the ring of mappings has the size {}", header.size)};
    }
    if (at + header.size > size) break;
    oldest = read(at + header.size - word_size, Time{});
    if (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2) {
      const Address begin = read(at + address_at, Address{});
      all.push_back({begin, begin + read(at + length_at, std::uint64_t{}), oldest});
    }
    at += header.size;
  }
  // The records that were overwritten may have been about any address.
  if (written > size) all.push_back({Address{0}, Address{UINT64_MAX}, oldest});
  return all;
}

class OwnMemory final : public CodeProvider {
 public:
  OwnMemory(std::uint64_t call, std::vector<Address> begins)
      : call_(call), begins_(std::move(begins)) {}

  bool provides(const MappedRange& mapping) override {
    return mapping.record_offset == call_ && std::ranges::count(begins_, mapping.begin) != 0;
  }

  // The kernel makes the copy, so that memory which is gone by now gives a gap and no fault.
  std::optional<ProvidedCode> read(const MappedRange&, Address address) override {
    const std::uint64_t begin = raw(address) / page_.size() * page_.size();
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const iovec from{reinterpret_cast<void*>(begin), page_.size()}, to{page_.data(), page_.size()};
    if (::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) < 0) return {};
    return ProvidedCode{Address{begin}, page_};
  }

 private:
  std::uint64_t call_;
  std::vector<Address> begins_;
  std::array<std::uint8_t, 4096> page_{};
};

}  // namespace

pevent::Result<std::vector<OwnMapping>> own_mappings(const perf_event_mmap_page* mmaps) {
  const std::string path = "/proc/self/maps";
  std::ifstream file(path);
  if (!file) return pevent::support::system_error(path, "open");
  const auto mappings = proc_mappings(std::string(std::istreambuf_iterator<char>(file), {}), path);
  if (!mappings) return mappings.error();
  std::vector<NewCode> changes;
  if (mmaps != nullptr) {
    auto read = read_backward_ring(*mmaps);
    if (!read) return read.error();
    changes = *std::move(read);
  }

  std::vector<OwnMapping> all;
  for (const CodeMapping& mapping : *mappings) {
    OwnMapping& own = all.emplace_back(OwnMapping{mapping, {}});
    const model::Backing backing = model::backing_of(mapping.name);
    // A file that has been replaced since is listed as deleted.
    own.mapping.is_local_file = backing == model::Backing::file;
    if (backing == model::Backing::vdso) own.mapping.build_id = code::own_vdso_id();
    for (const NewCode& change : changes) {
      if (change.begin < mapping.end && mapping.begin < change.end)
        own.since = std::max(own.since.value_or(Time{}), change.time);
    }
  }
  std::ranges::stable_sort(all, {}, &OwnMapping::since);
  return all;
}

std::shared_ptr<CodeProvider> own_memory(std::uint64_t call, std::vector<Address> begins) {
  return std::make_shared<OwnMemory>(call, std::move(begins));
}

}  // namespace ptsb::flow
