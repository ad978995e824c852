#include "report/packets.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/json_parts.hpp"
#include "report/text.hpp"
#include "sideband/raw_trace.hpp"

namespace ptsb::report {
namespace {

// The oldest first, with ! for taken.
std::string tnt_text(const RawPacket& packet) {
  std::string text;
  for (unsigned left = packet.extra; left-- > 0;)
    text += (packet.value >> left & 1) != 0 ? '!' : '.';
  return text;
}

std::string ip_text(const TracePacket& packet) {
  if (packet.address) return hex(raw(*packet.address));
  return packet.extra == 0 ? "no address" : fmt::format("low bits {:#x}", packet.value);
}

std::string payload_text(const TracePacket& packet) {
  using enum RawPacket::Kind;
  const std::uint64_t value = packet.value;
  const auto byte = [&](int index) { return value >> (8 * index) & 0xff; };
  switch (packet.kind) {
    case invalid:
    case cut:
    case pad:
      return counted(packet.bytes.size(), "byte");
    case tnt:
      return tnt_text(packet);
    case tip:
    case tip_pge:
    case tip_pgd:
    case fup:
      return ip_text(packet);
    case mode_exec:
      return fmt::format("{}-bit{}",
                         (value & 1) != 0   ? 64
                         : (value & 2) != 0 ? 32
                                            : 16,
                         (value & 4) != 0 ? ", if" : "");
    case mode_tsx:
      return (value & 2) != 0 ? "abort" : value != 0 ? "begin" : "commit";
    case pip:
      return hex(value) + (packet.extra != 0 ? ", guest" : "");
    case vmcs:
    case tsc:
    case mtc:
    case mnt:
    case ptw:
      return hex(value);
    case cbr:
    case cyc:
      return std::to_string(value);
    case tma:
      return fmt::format("crystal {:#x}, fast counter {:#x}", value, packet.extra);
    case mwait:
      return fmt::format("hints {:#x}, extensions {:#x}", value & 0xffff'ffff, value >> 32);
    case pwre:
      return fmt::format("state {}, sub-state {}{}", byte(0), byte(1),
                         byte(2) != 0 ? ", by hardware" : "");
    case pwrx:
      return fmt::format("state {}, deepest {}, reason {:#x}", byte(0), byte(1), byte(2));
    case cfe:
      return fmt::format("type {}, vector {}", packet.extra, value);
    case evd:
      return fmt::format("type {}, {:#x}", packet.extra, value);
    case bbp:
      return fmt::format("type {}, items of {} bytes", value, packet.extra);
    case bip:
      return fmt::format("id {}, {:#x}", packet.extra, value);
    case trig:
      return fmt::format("{:#x}{}, after {}", byte(0), byte(1) != 0 ? " repeatedly" : "",
                         counted(packet.extra, "instruction"));
    default:
      return "";
  }
}

class PacketLister {
 public:
  PacketLister(const FlowOptions& selection, bool json,
               const std::function<void(std::string_view)>& write)
      : selection_(selection), json_(json), write_(write) {}

  void list(const Recording& recording, std::uint32_t index) {
    index_ = index;
    buffer_ = recording.buffers()[index];
    time_ = {};
    const std::vector<TraceRange> ranges = unbroken_ranges(recording, index);
    if (!json_)
      write_(fmt::format("# buffer {}: {}, {}\n", index, owner(), counted(buffer_.size, "byte")));
    if (!ranges.empty()) add_loss(ranges[0].before, 0);
    std::size_t range = 0;
    const auto end_ranges_before = [&](std::size_t next) {
      for (; range < next; ++range) add_loss(ranges[range].after, ranges[range].end);
    };
    for_each_packet(recording, index, [&](const TracePacket& packet) {
      end_ranges_before(packet.range);
      add(packet, ranges[range], ranges[range].before || (range != 0 && ranges[range - 1].after));
    });
    end_ranges_before(ranges.size());
  }

  std::vector<std::string> problems;

 private:
  [[nodiscard]] std::string owner() const {
    return buffer_.cpu != no_cpu ? fmt::format("cpu {}", raw(buffer_.cpu))
                                 : fmt::format("tid {}", number(buffer_.tid));
  }

  Json& begin_line(Json& json, std::string_view type, std::uint64_t offset) const {
    json.begin_object().member("type", type).member("buffer", index_);
    if (buffer_.cpu != no_cpu) json.member("cpu", raw(buffer_.cpu));
    if (buffer_.tid != no_tid) json.member("tid", raw(buffer_.tid));
    return json.member("offset", offset);
  }

  void add_problem(std::uint64_t offset, std::string_view what) {
    constexpr std::size_t most_problems = 20;
    if (problems.size() == most_problems) return;
    problems.push_back(
        fmt::format("buffer {} ({}): offset {:#x}: {}", index_, owner(), offset, what));
  }

  void add_loss(std::optional<GapCause> cause, std::uint64_t offset) {
    if (!cause) return;
    if (is_loss(*cause)) add_problem(offset, meaning(*cause));
    if (!json_) return write_(fmt::format("# gap {}\n", name(*cause)));
    std::string line;
    Json json(line);
    begin_line(json, "gap", offset).member("cause", name(*cause)).end_object().end_line();
    write_(line);
  }

  void add(const TracePacket& packet, const TraceRange& range, bool follows_loss) {
    // A loss cuts the packets on either side of it.
    const bool is_explained = (follows_loss && packet.offset == range.begin) ||
                              (range.after && packet.kind == RawPacket::Kind::cut &&
                               packet.offset + packet.bytes.size() == range.end);
    if (packet.size == 0 && !is_explained) {
      add_problem(packet.offset,
                  packet.kind == RawPacket::Kind::cut
                      ? "a packet is cut short"
                      : "bytes that are no packet, or that come before the first PSB");
    }
    time_ = packet.time.value_or(time_);
    if (!selection_.selects(time_)) return;
    json_ ? add_json(packet) : add_text(packet);
  }

  void add_text(const TracePacket& packet) {
    std::string payload = payload_text(packet);
    if (packet.has_fup) payload += payload.empty() ? "with FUP" : ", with FUP";
    if (packet.time) payload += ", time " + seconds(*packet.time);
    const std::string_view kind = name(packet.kind);
    write_(payload.empty() ? fmt::format("{:08x}  {}\n", packet.offset, kind)
                           : fmt::format("{:08x}  {:<10} {}\n", packet.offset, kind, payload));
  }

  void add_json(const TracePacket& packet) {
    std::string line;
    Json json(line);
    begin_line(json, "packet", packet.offset)
        .member("kind", name(packet.kind))
        .member("size", packet.bytes.size());
    json.key("value").hex(packet.value).member("extra", packet.extra);
    if (packet.has_fup) json.member("has_fup", true);
    if (packet.address) json.member("address", *packet.address);
    if (packet.time) json.member("time", raw(*packet.time));
    json.end_object().end_line();
    write_(line);
  }

  const FlowOptions& selection_;
  bool json_;
  const std::function<void(std::string_view)>& write_;
  std::uint32_t index_ = 0;
  TraceBuffer buffer_;
  Time time_{};  // by the last timing packet
};

}  // namespace

std::vector<std::string> list_packets(const Recording& recording, const FlowOptions& selection,
                                      bool json,
                                      const std::function<void(std::string_view)>& write) {
  const auto is_selected = [](const auto& wanted, auto id) {
    return wanted.empty() || std::ranges::count(wanted, id) != 0;
  };
  PacketLister lister(selection, json, write);
  for (std::uint32_t index = 0; index < recording.buffers().size(); ++index) {
    const TraceBuffer& buffer = recording.buffers()[index];
    if (is_selected(selection.cpus, buffer.cpu) && is_selected(selection.tids, buffer.tid))
      lister.list(recording, index);
  }
  return std::move(lister.problems);
}

}  // namespace ptsb::report
