#include "print/filter.hpp"

#include <algorithm>

#include "record/catalog.hpp"

namespace pevent {
namespace {

// What the body says comes first: the trailer of a record that perf made up is all zeros.
SampleId subject_of(const Record& record) {
  const auto sampled = sample_id(record);
  SampleId id = sampled ? *sampled : SampleId{};
  if (record.type == RecordType::sample) return id;
  const auto take_body = [&](auto body) {
    if (!parse(record, body)) return;
    if constexpr (requires { id.pid = body.pid; }) id.pid = body.pid;
    if constexpr (requires { id.tid = body.tid; }) id.tid = body.tid;
    if constexpr (requires { id.cpu = body.cpu; }) id.cpu = body.cpu;
    if constexpr (requires { id.time = body.time; }) {
      if (!id.has(sample_bit::time)) id.time = body.time;
    }
  };
  with_body(record, take_body, [] {});
  return id;
}

template <class T>
bool allows(const std::vector<T>& list, T value) {
  return list.empty() || std::find(list.begin(), list.end(), value) != list.end();
}

}  // namespace

bool RecordFilter::selects(const Record& record) const {
  if (!allows(types, record.type)) return false;
  if (pids.empty() && tids.empty() && cpus.empty() && !from && !to) return true;
  const SampleId id = subject_of(record);
  const bool in_time =
      (!from && !to) || (is_set(id.time) && id.time >= from && (!to || id.time <= to));
  return in_time && allows(pids, id.pid) && allows(tids, id.tid) && allows(cpus, id.cpu);
}

}  // namespace pevent
