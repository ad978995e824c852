// Parses packets and passes them to the segmenter. For speed, the few kinds that make up nearly all
// of a trace are parsed here, and the rest by libipt's packet decoder.
#include "packets/scan.hpp"

#include <bit>
#include <cstring>
#include <memory>

#include "packets/clock.hpp"
#include "packets/psb.hpp"
#include "packets/segmenter.hpp"

namespace ptsb::flow {
namespace {

// The low five bits of the first byte of each packet that carries an IP.
enum IpOpcode : std::uint8_t { tip_pgd = 0x01, tip = 0x0d, tip_pge = 0x11, fup = 0x1d };
constexpr std::uint8_t mtc_opcode = 0x59;

// Where a processor has one output region, the kernel fills up to 512 bytes of it with PAD packets.
constexpr std::size_t most_padding = 768;

constexpr bool is_short_tnt(std::uint8_t byte) { return (byte & 1) == 0 && byte > 2; }

class PacketReader {
 public:
  PacketReader(const ScanInput& input, const TraceConfig& config, Scan& scan)
      : trace_(input.trace),
        base_(input.base),
        cuts_(input.cuts),
        errata_(config.libipt.errata),
        clock_(config, input.reference),
        segmenter_(scan, errata_) {
    pt_config libipt = config.libipt;
    libipt.begin = const_cast<std::uint8_t*>(trace_.data());
    libipt.end = libipt.begin + trace_.size();
    decoder_.reset(pt_pkt_alloc_decoder(&libipt));
    if (!decoder_) throw std::bad_alloc();
  }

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
        segmenter_.on_psb(psb_.address, psb_.time);
        if (psb_.ratio) segmenter_.on_frequency(*psb_.ratio);
        read_period();
      }
      // A packet that the end of the trace cuts off is no damage.
      if (!error_.empty() && !(cut_short_ && end_ == trace_.size())) {
        segmenter_.at(at_);
        segmenter_.on_damage(error_);
      }
      error_ = {};
      cut_short_ = false;
      segmenter_.end_period(end_ - begin);
      at_ = end_;
    }
    end_ = trace_.size();
    if (at_ < end_ && read_psb_plus()) {
      segmenter_.at(size);
      segmenter_.close_at_psb(psb_.address, psb_.time);
    }
    const bool still_tracing = segmenter_.finish();
    segmenter_.end_scan();
    return still_tracing;
  }

  Time first_time() {
    end_ = trace_.size();
    read_psb_plus();
    return psb_.time.value_or(Time{});
  }

 private:
  struct PsbPlus {
    std::optional<Address> address;
    std::optional<Time> time;
    std::optional<std::uint8_t> ratio;
  };

  bool fail(std::string_view why) {
    error_ = why;
    return false;
  }

  bool fail_cut() {
    cut_short_ = true;
    return fail("a packet is cut short");
  }

  bool expect(bool in_order) { return in_order || fail("packets come in an impossible order"); }

  // Undoes IP compression. False if the IP is suppressed.
  bool update_ip(unsigned compression, std::uint64_t payload) {
    const auto replace = [&](std::uint64_t mask) { return (ip_ & ~mask) | (payload & mask); };
    switch (compression) {
      case pt_ipc_suppressed:
        return false;
      case pt_ipc_update_16:
        ip_ = replace(0xffff);
        break;
      case pt_ipc_update_32:
        ip_ = replace(0xffff'ffff);
        break;
      case pt_ipc_update_48:
        ip_ = replace(0xffff'ffff'ffff);
        break;
      case pt_ipc_sext_48:
        ip_ = static_cast<std::uint64_t>(static_cast<std::int64_t>(payload << 16) >> 16);
        break;
      default:
        ip_ = payload;
    }
    return true;
  }

  // Parses the packet at `at_` without moving past it. libipt's packet decoder needs no PSB for
  // that.
  bool peek(pt_packet& packet) {
    if (at_ >= end_) return fail_cut();
    int size = pt_pkt_sync_set(decoder_.get(), at_);
    if (size >= 0) size = pt_pkt_next(decoder_.get(), &packet, sizeof packet);
    if (size == -pte_eos || (size > 0 && at_ + packet.size > end_)) return fail_cut();
    return size > 0 || fail("bytes that are no packet");
  }

  bool skip_padding() {
    std::size_t end = at_ + 1;
    while (end < end_ && trace_[end] == 0) ++end;
    if (end - at_ > most_padding) return fail("a run of zeros that is too long for padding");
    at_ = end;
    return true;
  }

  bool read_psb_plus() {
    psb_ = {};
    ip_ = 0;
    knows_ip_ = true;
    at_ += psb_size;
    for (pt_packet packet; peek(packet); at_ += packet.size) {
      const auto& payload = packet.payload;
      switch (packet.type) {
        case ppt_psbend:
          at_ += packet.size;
          return true;
        case ppt_ovf:  // an OVF also ends a PSB+, and makes its FUP stale
          psb_.address.reset();
          return true;
        case ppt_fup:
          if (update_ip(payload.ip.ipc, payload.ip.ip)) psb_.address = Address{ip_};
          break;
        case ppt_tsc:
          psb_.time = clock_.on_tsc(payload.tsc.tsc);
          break;
        case ppt_mtc:
          clock_.on_mtc(payload.mtc.ctc);
          break;
        case ppt_cbr:
          clock_.on_cbr(payload.cbr.ratio);
          psb_.ratio = payload.cbr.ratio;
          break;
        case ppt_mode:
          if (payload.mode.leaf == pt_mol_exec && !apply(packet)) return false;
          break;
        case ppt_tma:
          clock_.on_tma(payload.tma.ctc, payload.tma.fc);
          break;
        case ppt_pad:
          if (!skip_padding()) return false;
          packet.size = 0;
          break;
        case ppt_cyc:
        case ppt_pip:
        case ppt_vmcs:
        case ppt_mnt:
          break;
        default:
          return expect(false);
      }
    }
    return false;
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
    while (at_ < stop) {
      const std::uint8_t byte = trace_[at_];
      segmenter_.at(at_);
      if (is_short_tnt(byte)) {
        if (!read_short_tnts(stop)) return false;
      } else if (byte == 0) {
        if (!skip_padding()) return false;
      } else if (byte == mtc_opcode && at_ + 2 <= end_) {
        segmenter_.on_time(Packet::Kind::timestamp, clock_.on_mtc(trace_[at_ + 1]));
        at_ += 2;
      } else if (const unsigned opcode = byte & 0x1fU;
                 opcode == tip || opcode == tip_pge || opcode == tip_pgd || opcode == fup) {
        if (!read_ip_packet(opcode, byte >> 5)) return false;
      } else {
        pt_packet packet;
        if (!peek(packet) || !apply(packet)) return false;
        at_ += packet.size;
      }
    }
    return true;
  }

  // Most of a trace is runs of short TNT packets. This reads up to eight at once, with no branch
  // for each.
  bool read_short_tnts(std::size_t stop) {
    constexpr std::uint64_t each_byte = 0x0101'0101'0101'0101;
    std::uint64_t bytes = 0;
    if (at_ + sizeof bytes <= stop) {
      std::memcpy(&bytes, trace_.data() + at_, sizeof bytes);
    } else {
      bytes = trace_[at_];
    }
    // `others` gets the low bit of each byte that is no short TNT: one that is odd, or below 4.
    const std::uint64_t large = ((bytes >> 2 & 0x3f * each_byte) + 0x3f * each_byte) >> 6;
    const std::uint64_t others = (bytes | ~large) & each_byte;
    const auto packets = static_cast<unsigned>(std::countr_zero(others)) / 8;

    // A short TNT with fewer than six bits was flushed by another packet, so it is nearly always
    // the last. This takes the full ones and one more, and packs their TNT bits together.
    const std::uint64_t not_full = ~bytes >> 7 & each_byte;
    const unsigned full =
        std::min(packets - 1, static_cast<unsigned>(std::countr_zero(not_full)) / 8);
    std::uint64_t tnt = __builtin_bswap64(bytes) << 1 & 0xfc * each_byte;
    tnt = (tnt & 0xfc00'fc00'fc00'fc00) | (tnt & 0x00fc'00fc'00fc'00fc) << 2;
    tnt = (tnt & 0xfff0'0000'fff0'0000) | (tnt & 0x0000'fff0'0000'fff0) << 4;
    tnt = (tnt & 0xffff'ff00'0000'0000) | (tnt & 0x0000'0000'ffff'ff00) << 8;
    const std::uint64_t last = bytes >> 8 * full & 0xff;
    const auto last_count = static_cast<unsigned>(std::bit_width(last)) - 2;
    tnt = (tnt & ~(~0ULL >> 6 * full)) | last >> 1 << (64 - last_count) >> 6 * full;
    if (!expect(segmenter_.on_tnt(tnt, 6 * full + last_count, last_count))) return false;
    at_ += full + 1;
    return true;
  }

  bool read_ip_packet(unsigned opcode, unsigned compression) {
    constexpr std::uint8_t reserved = 0xff;
    static constexpr std::uint8_t sizes[8] = {0, 2, 4, 6, 6, reserved, 8, reserved};
    const std::size_t size = sizes[compression];
    if (size == reserved) return fail("bytes that are no packet");
    if (at_ + 1 + size > end_) return fail_cut();
    std::uint64_t payload = 0;
    if (at_ + 1 + sizeof payload <= end_) {
      std::memcpy(&payload, trace_.data() + at_ + 1, sizeof payload);
    } else {
      std::memcpy(&payload, trace_.data() + at_ + 1, size);
    }
    const bool named = update_ip(compression, payload);
    if (!knows_ip_) [[unlikely]] {
      // The last IP, which compressed IPs are relative to, was lost, so wait for a full one. A FUP
      // is skipped even then, since the packet that it belongs to may be lost.
      knows_ip_ = compression == pt_ipc_sext_48 || compression == pt_ipc_full;
      if (!knows_ip_ || opcode == fup) {
        at_ += 1 + size;
        return true;
      }
    }
    if (named && opcode == tip && segmenter_.on_tip_in_segment(Address{ip_})) {
      at_ += 1 + size;
      return true;
    }
    const auto address = named ? std::optional(Address{ip_}) : std::nullopt;
    if (!expect(opcode == tip       ? segmenter_.on_tip(address)
                : opcode == tip_pge ? segmenter_.on_enable(address)
                : opcode == tip_pgd ? segmenter_.on_disable(address)
                                    : segmenter_.on_fup(address))) {
      return false;
    }
    at_ += 1 + size;
    return true;
  }

  bool apply(pt_packet& packet) {
    const auto& payload = packet.payload;
    switch (packet.type) {
      case ppt_tnt_64: {
        const unsigned count = payload.tnt.bit_size;
        return count == 0 ||
               expect(segmenter_.on_tnt(payload.tnt.payload << (64 - count), count, count));
      }
      case ppt_tsc:
        segmenter_.on_tsc(clock_.on_tsc(payload.tsc.tsc));
        return true;
      case ppt_tma:
        clock_.on_tma(payload.tma.ctc, payload.tma.fc);
        return true;
      case ppt_cbr:
        clock_.on_cbr(payload.cbr.ratio);
        segmenter_.on_frequency(payload.cbr.ratio);
        return true;
      case ppt_cyc:
        // SKD007: an overflow can cut a CYC, whose second byte is then the start of OVF.
        if (errata_.skd007 && packet.size == 2 && at_ + 2 < end_ && trace_[at_ + 1] == 0x02 &&
            trace_[at_ + 2] == 0xf3) {
          packet.size = 1;
        } else {
          segmenter_.on_time(Packet::Kind::cyc_time, clock_.on_cyc(payload.cyc.value));
        }
        return true;
      case ppt_mode:
        if (payload.mode.leaf != pt_mol_exec) return apply_rare(packet);
        segmenter_.on_mode(payload.mode.bits.exec.csl   ? Mode::bits64
                           : payload.mode.bits.exec.csd ? Mode::bits32
                                                        : Mode::bits16);
        return true;
      case ppt_pip:
        return true;
      default:
        return apply_rare(packet);
    }
  }

  bool apply_rare(const pt_packet& packet) {
    using Kind = Event::Kind;
    const auto& payload = packet.payload;
    segmenter_.require_libipt();
    switch (packet.type) {
      case ppt_ovf:
        clock_.lose_crystal();
        segmenter_.on_overflow();
        return true;
      case ppt_mode:
        return expect(
            segmenter_.on_transaction(payload.mode.bits.tsx.intx, payload.mode.bits.tsx.abrt));
      case ppt_ptw:
        return segmenter_.on_ptwrite(payload.ptw.payload, payload.ptw.ip);
      case ppt_exstop:
        return segmenter_.on_event(Kind::execution_stopped, 0, payload.exstop.ip);
      case ppt_mwait:
        return segmenter_.on_event(
            Kind::mwait, payload.mwait.hints | std::uint64_t{payload.mwait.ext} << 32, false);
      case ppt_pwre:
        return segmenter_.on_event(
            Kind::power_entry, pack(payload.pwre.state, payload.pwre.sub_state, payload.pwre.hw),
            false);
      case ppt_pwrx: {
        const auto& exit = payload.pwrx;
        const unsigned reason =
            (exit.interrupt ? 1U : 0U) | (exit.store ? 4U : 0U) | (exit.autonomous ? 8U : 0U);
        return segmenter_.on_event(Kind::power_exit, pack(exit.last, exit.deepest, reason), false);
      }
      case ppt_stop:
        return segmenter_.on_event(Kind::trace_stopped, 0, false);
      case ppt_vmcs:
      case ppt_mnt:
        return true;
      default:
        return expect(false);
    }
  }

  static std::uint64_t pack(unsigned low, unsigned middle, unsigned high) {
    return low | middle << 8 | high << 16;
  }

  Bytes trace_;
  std::uint64_t base_;
  std::span<const std::uint64_t> cuts_;  // those that are still to come
  const pt_errata& errata_;
  Clock clock_;
  Segmenter segmenter_;
  std::unique_ptr<pt_packet_decoder, decltype(&pt_pkt_free_decoder)> decoder_{nullptr,
                                                                              pt_pkt_free_decoder};
  std::size_t at_ = 0, end_ = 0;  // in the current PSB period
  std::uint64_t ip_ = 0;
  bool knows_ip_ = true;
  PsbPlus psb_;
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
  scan.libipt_bytes = 0;
  return input.size != 0 && PacketReader(input, config, scan).read(input.size);
}

Time psb_time(Bytes trace, Tsc reference, const TraceConfig& config) {
  if (!starts_with_psb(trace)) return {};
  Scan unused;
  return PacketReader({.trace = trace, .reference = reference}, config, unused).first_time();
}

}  // namespace ptsb::flow
