// Reads packets and passes them to the segmenter. For speed, the few kinds that make up nearly all
// of a trace are parsed right here, and the rest by PacketParser.
#include "packets/scan.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "packets/clock.hpp"
#include "packets/parse.hpp"
#include "packets/psb.hpp"
#include "packets/segmenter.hpp"
#include "packets/short_packets.hpp"

namespace ptsb::flow {
namespace {

// Where a processor has one output region, the kernel fills up to 512 bytes of it with PAD packets.
constexpr std::size_t most_padding = 768;
constexpr unsigned long_tnt_bits = 47;

class PacketReader {
 public:
  PacketReader(const ScanInput& input, const TraceConfig& config, Scan& scan)
      : trace_(input.trace),
        base_(input.base),
        cuts_(input.cuts),
        skips_guests_(config.by_linux),
        parser_(config.errata),
        clock_(config, input.reference),
        segmenter_(scan, config, input.trace.size()) {}

  // Reads one PSB period after another. After damage it goes on at the next PSB.
  bool read(std::size_t size) {
    while (at_ < size) {
      const std::size_t begin = at_;
      const bool at_psb = starts_with_psb(trace_.subspan(at_));
      end_ = std::min(size, find_psb(trace_, at_psb ? at_ + psb_size : at_ + 1));
      if (!at_psb) {
        knows_ip_ = false;
        segmenter_.on_restart();
        read_period();
      } else if (read_psb_plus()) {
        segmenter_.at(begin);
        segmenter_.on_psb(psb_);
        for (const auto& [kind, time] : times_after_tsc_) segmenter_.on_time(kind, time);
        if (psb_ratio_) segmenter_.on_frequency(*psb_ratio_);
        read_period();
      }
      // A packet that the end of the trace cuts off is no damage.
      if (!error_.empty() && !(cut_short_ && end_ == trace_.size())) {
        segmenter_.at(at_);
        segmenter_.on_damage(error_);
      }
      error_ = {};
      event_data_.reset();
      cut_short_ = false;
      at_ = end_;
    }
    end_ = trace_.size();
    if (at_ < end_ && read_psb_plus()) {
      segmenter_.at(size);
      segmenter_.close_at_psb(psb_);
    }
    return segmenter_.finish();
  }

  Time first_time() {
    end_ = trace_.size();
    read_psb_plus();
    return psb_.time.value_or(Time{});
  }

 private:
  bool fail(std::string_view why) {
    error_ = why;
    return false;
  }

  bool fail_cut() {
    cut_short_ = true;
    return fail("a packet is cut short");
  }

  bool expect(bool in_order) { return in_order || fail("packets come in an impossible order"); }

  // Parses the packet at `at_` without moving past it.
  bool peek(RawPacket& packet) {
    packet = parser_.next(trace_.first(end_).subspan(std::min(at_, end_)));
    if (packet.kind == RawPacket::Kind::cut) return fail_cut();
    return packet.kind != RawPacket::Kind::invalid || fail("bytes that are no packet");
  }

  bool skip_padding() {
    std::size_t end = at_ + 1;
    while (end < end_ && trace_[end] == 0) ++end;
    if (end - at_ > most_padding) return fail("a run of zeros that is too long for padding");
    at_ = end;
    return true;
  }

  bool read_psb_plus() {
    using enum RawPacket::Kind;
    psb_ = {};
    psb_ratio_.reset();
    timing_.clear();
    parser_.end_block();
    last_ip_ = {};
    knows_ip_ = true;
    at_ += psb_size;
    for (RawPacket packet; peek(packet); at_ += packet.size) {
      switch (packet.kind) {
        case psbend:
          at_ += packet.size;
          return time_psb_plus(), true;
        case ovf:  // an OVF also ends a PSB+, and makes its FUP stale
          psb_.address.reset();
          return time_psb_plus(), true;
        case RawPacket::Kind::fup:
          if (last_ip_.update(packet.extra, packet.value)) psb_.address = last_ip_.address();
          break;
        case mode_exec:
          psb_.mode_exec = packet.value;
          break;
        case mode_tsx:
          psb_.mode_tsx = packet.value;
          break;
        case pip:
          psb_.in_guest = packet.extra != 0;
          break;
        case cbr:
          psb_ratio_ = packet.value;
          [[fallthrough]];
        case tsc:
        case tma:
        case mtc:
        case cyc:
          timing_.push_back(packet);
          break;
        case pad:
          if (!skip_padding()) return false;
          packet.size = 0;
          break;
        case bad_tma:
        case vmcs:
        case mnt:
          break;
        default:
          return expect(false);
      }
    }
    return false;
  }

  // Only the whole PSB+ tells whether its TSC is a guest's.
  void time_psb_plus() {
    times_after_tsc_.clear();
    const bool in_guest = skips_guests_ && psb_.in_guest.value_or(segmenter_.is_in_guest());
    for (const RawPacket& packet : timing_) {
      const std::optional<Time> time = clock_.on_packet(packet, in_guest);
      if (packet.kind == RawPacket::Kind::tsc && !in_guest) {
        psb_.time = time;
        times_after_tsc_.clear();
      } else if (time) {
        times_after_tsc_.emplace_back(kind_of_time(packet), *time);
      }
    }
  }

  static Packet::Kind kind_of_time(const RawPacket& packet) {
    return packet.kind == RawPacket::Kind::cyc ? Packet::Kind::cyc_time : Packet::Kind::timestamp;
  }

  void read_period() {
    while (!cuts_.empty() && cuts_.front() <= base_ + end_) {
      const std::uint64_t cut = cuts_.front();
      cuts_ = cuts_.subspan(1);
      if (!read_until(cut - base_)) return;
      segmenter_.cut_at(cut);
    }
    read_until(end_);
  }

  // Reads the packets that start before `stop`. False after damage.
  bool read_until(std::size_t stop) {
    if (!read_block(stop)) return false;
    for (;;) {
      if (segmenter_.can_append()) read_plain_packets(stop);
      if (at_ >= stop) return true;
      const std::uint8_t byte = trace_[at_];
      segmenter_.at(at_);
      if (is_short_tnt(byte)) {
        if (!read_short_tnts(stop)) return false;
      } else if (byte == 0) {
        if (!skip_padding()) return false;
      } else if (byte == mtc_opcode && at_ + 2 <= end_) {
        read_mtcs(stop);
      } else if (const unsigned opcode = byte & 0x1fU;
                 opcode == tip || opcode == tip_pge || opcode == tip_pgd || opcode == fup) {
        if (!read_ip_packet(opcode, byte >> 5)) return false;
      } else if (!read_other() || !read_block(stop)) {
        return false;
      }
    }
  }

  // MTC packets go on while tracing is off. Of such a row, only the first and the last time matter.
  void read_mtcs(std::size_t stop) {
    const std::uint8_t* const trace = trace_.data();
    const std::optional<Time> first = clock_.on_mtc(trace[at_ + 1]);
    if (first) segmenter_.on_time(Packet::Kind::timestamp, *first);
    at_ += 2;
    if (segmenter_.is_open() || !first) return;
    const MtcRow row = mtc_row_after(trace + at_, trace + stop);
    if (row.size == 0) return;
    at_ += row.size;
    segmenter_.at(at_ - 2);
    if (const auto last = clock_.count_mtc_periods(row.periods, trace[at_ - 1]))
      segmenter_.on_later_timestamp(*last);
  }

  // Inside a PEBS block, some bytes that look like a TNT are not.
  bool read_block(std::size_t stop) {
    while (parser_.is_in_block() && at_ < stop) {
      segmenter_.at(at_);
      if (!read_other()) return false;
    }
    return true;
  }

  // Reads TNT, TIP, MTC, PAD and short CYC packets for as long as they stay in the open segment.
  void read_plain_packets(std::size_t stop) {
    // Each of them, and a CYC after a TIP, lies within this many bytes.
    constexpr std::size_t reach = 16;
    if (!knows_ip_ || end_ < reach) return;
    const std::uint8_t* const trace = trace_.data();
    const std::size_t end = std::min(stop, end_ - reach);
    std::size_t at = at_;
    LastIp last_ip = last_ip_;
    Segmenter::Appender out(segmenter_);
    constexpr std::uint8_t far_tip = LastIp::sign_extended << 5 | tip;
    const auto read_tip = [&](unsigned ip_bytes) __attribute__((always_inline)) {
      const std::size_t size = ip_sizes[ip_bytes];
      LastIp next = last_ip;
      if (size == reserved_ip_size || !next.update(ip_bytes, word_at(trace + at + 1)) ||
          !out.stays_in_segment(next.address()))
        return false;
      const std::size_t after = at + 1 + size;
      out.add_tip(at, next.address(),
                  is_cyc(trace[after]) ? is_tnt_at(after) : is_short_tnt(trace[after]));
      last_ip = next;
      at = after;
      return true;
    };
    while (at < end) {
      const std::uint8_t byte = trace[at];
      if (is_short_tnt(byte)) {
        const ShortTnts tnts =
            short_tnts_in(at + sizeof(std::uint64_t) <= stop ? word_at(trace + at) : byte);
        out.add_tnt(at, tnts.bits, tnts.count, tnts.last);
        at += tnts.size;
      } else if (byte == far_tip) {
        // With a constant size, the next packet need not wait for this one's first byte.
        if (!read_tip(LastIp::sign_extended)) break;
      } else if ((byte & 0x1fU) == tip) {
        if (!read_tip(byte >> 5)) break;
      } else if (byte == mtc_opcode) {
        if (const auto time = clock_.on_mtc(trace[at + 1]))
          out.add_time(at, Packet::Kind::timestamp, *time);
        at += 2;
      } else if (const ShortCyc cyc = short_cyc_in(trace + at); cyc.size != 0) {
        if (const auto time = clock_.on_cyc(cyc.cycles))
          out.add_time(at, Packet::Kind::cyc_time, *time);
        at += cyc.size;
        // Usually one TNT follows, and then the next CYC.
        if (const std::uint8_t next = trace[at];
            is_short_tnt(next) && is_cyc(trace[at + 1]) && at < end) {
          const ShortTnts& tnt = short_tnts[next];
          out.add_tnt(at++, tnt.bits, tnt.count, tnt.last);
        }
      } else if (const std::uint64_t word = word_at(trace + at); byte == 0 && word != 0) {
        at += static_cast<std::size_t>(std::countr_zero(word)) / 8;
      } else {
        break;
      }
    }
    out.finish();
    at_ = at;
    last_ip_ = last_ip;
  }

  bool read_short_tnts(std::size_t stop) {
    const bool has_word = at_ + sizeof(std::uint64_t) <= stop;
    const ShortTnts tnts = short_tnts_in(has_word ? word_at(&trace_[at_]) : trace_[at_]);
    if (!expect(segmenter_.on_tnt(tnts.bits, tnts.count, tnts.last))) return false;
    at_ += tnts.size;
    return true;
  }

  bool read_ip_packet(unsigned opcode, unsigned ip_bytes) {
    const std::size_t size = ip_sizes[ip_bytes];
    if (size == reserved_ip_size) return fail("bytes that are no packet");
    const std::size_t next = at_ + 1 + size;
    if (next > end_) return fail_cut();
    std::uint64_t payload = 0;
    if (at_ + 1 + sizeof payload <= end_) {
      std::memcpy(&payload, trace_.data() + at_ + 1, sizeof payload);
    } else {
      std::memcpy(&payload, trace_.data() + at_ + 1, size);
    }
    const bool named = last_ip_.update(ip_bytes, payload);
    if (!knows_ip_) [[unlikely]] {
      // The last IP, which compressed IPs are relative to, was lost, so wait for a whole one. A FUP
      // is skipped even then, since the packet that it belongs to may be lost.
      knows_ip_ = LastIp::is_whole(ip_bytes);
      if (!knows_ip_ || opcode == fup) {
        if (opcode == fup) segmenter_.skip_fup();
        at_ = next;
        return true;
      }
    }
    const auto address = named ? std::optional(last_ip_.address()) : std::nullopt;
    if (!expect(opcode == tip       ? segmenter_.on_tip(address, is_tnt_at(next))
                : opcode == tip_pge ? segmenter_.on_enable(address)
                : opcode == tip_pgd ? segmenter_.on_disable(address)
                                    : segmenter_.on_fup(address))) {
      return false;
    }
    at_ = next;
    return true;
  }

  // A TNT may have a CYC before it.
  [[nodiscard]] bool is_tnt_at(std::size_t at) const {
    if (at < end_ && is_cyc(trace_[at])) [[unlikely]] {
      for (bool goes_on = (trace_[at++] & 4) != 0; goes_on && at < end_;)
        goes_on = (trace_[at++] & 1) != 0;
    }
    return at < end_ && is_short_tnt(trace_[at]);
  }

  bool read_other() {
    RawPacket packet;
    if (!peek(packet)) return false;
    if (packet.kind == RawPacket::Kind::pad) return skip_padding();
    if (packet.kind >= RawPacket::Kind::tip && packet.kind <= RawPacket::Kind::fup) {
      return read_ip_packet(trace_[at_] & 0x1fU, packet.extra);
    }
    if (!expect(apply(packet))) return false;
    at_ += packet.size;
    return true;
  }

  bool apply(const RawPacket& packet) {
    using enum RawPacket::Kind;
    const auto low_byte = static_cast<std::uint8_t>(packet.value);
    switch (packet.kind) {
      case tnt: {
        const unsigned count = packet.extra;
        const bool is_short = packet.size == 1;
        const LastTnt last{static_cast<std::uint8_t>(count),
                           is_short ? trace_[at_] : LastTnt::too_long,
                           count == (is_short ? short_tnt_bits : long_tnt_bits)};
        return count == 0 || segmenter_.on_tnt(packet.value << (64 - count), count, last);
      }
      case tsc:
        segmenter_.on_tsc(clock_.on_packet(packet, segmenter_.is_in_guest()));
        break;
      case cbr:
        segmenter_.on_frequency(low_byte);
        [[fallthrough]];
      case tma:
      case mtc:
      case cyc:
        segmenter_.on_time(kind_of_time(packet),
                           clock_.on_packet(packet, segmenter_.is_in_guest()));
        break;
      case mode_exec:
        segmenter_.on_mode_exec(low_byte);
        break;
      case mode_tsx:
        return segmenter_.on_mode_tsx(low_byte);
      case pip:
        segmenter_.on_pip(packet.extra != 0);
        break;
      case ovf:
        event_data_.reset();
        segmenter_.on_overflow();
        break;
      case bep:
        if (packet.has_fup) segmenter_.ignore_fup();
        break;
      case psb:
      case psbend:
        return false;
      default:
        if (const auto event = event_in(packet)) {
          if (!takes_event_data(packet, event->kind)) return false;
          segmenter_.on_event(*event, packet);
        }
    }
    return true;
  }

  // False if the EVD before this packet cannot belong to it.
  bool takes_event_data(const RawPacket& packet, Event::Kind kind) {
    const bool is_data = packet.kind == RawPacket::Kind::evd;
    if (!is_data && packet.kind != RawPacket::Kind::cfe) return true;
    const auto data = std::exchange(event_data_, is_data ? std::optional(kind) : std::nullopt);
    return !data || can_precede(*data, kind);
  }

  Bytes trace_;
  std::uint64_t base_;
  std::span<const std::uint64_t> cuts_;  // those that are still to come
  bool skips_guests_;
  PacketParser parser_;
  Clock clock_;
  Segmenter segmenter_;
  std::size_t at_ = 0, end_ = 0;  // in the current PSB period
  LastIp last_ip_;
  bool knows_ip_ = true;
  std::optional<Event::Kind> event_data_;  // of an EVD that waits for its CFE

  // Of the last PSB+.
  PsbPlus psb_;
  std::optional<std::uint8_t> psb_ratio_;
  std::vector<RawPacket> timing_;
  std::vector<std::pair<Packet::Kind, Time>> times_after_tsc_;

  std::string_view error_;
  bool cut_short_ = false;
};

}  // namespace

bool scan_trace(const ScanInput& input, const TraceConfig& config, Scan& scan) {
  scan.base = input.base;
  scan.packets.clear();
  scan.segments.clear();
  scan.events.clear();
  scan.tsc_packets.clear();
  scan.last_timestamp = {};
  return input.size != 0 && PacketReader(input, config, scan).read(input.size);
}

Time psb_time(Bytes trace, Tsc reference, const TraceConfig& config) {
  if (!starts_with_psb(trace)) return {};
  Scan unused;
  return PacketReader({.trace = trace, .reference = reference}, config, unused).first_time();
}

}  // namespace ptsb::flow
