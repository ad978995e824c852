// The reference walker, in which libipt's block decoder follows the branches.
//
// libipt starts only at a PSB, and its return stack can be neither read nor set. So the segment's
// TNT and TIP packets are encoded again behind a made-up PSB+, and libipt is restarted the same way
// wherever it lacks a return address or a section. The graph walker takes over at an instruction
// that libipt is known to misread.
#include <algorithm>
#include <cstring>
#include <exception>
#include <map>
#include <new>
#include <unordered_map>

#include "packets/psb.hpp"
#include "walk/walk.hpp"

namespace ptsb::flow {
namespace {

template <auto Free>
struct Release {
  void operator()(auto* object) const { Free(object); }
};

template <auto Free, class T>
std::unique_ptr<T, Release<Free>> own(T* object) {
  if (object == nullptr) throw std::bad_alloc();
  return std::unique_ptr<T, Release<Free>>(object);
}

// Bounds the memory that is kept for old versions of the code.
constexpr std::size_t most_ranges = 2048;

constexpr unsigned long_tnt_bits = 47;
constexpr std::size_t long_tnt_size = 8, ip_packet_size = 9;
constexpr std::size_t psb_plus_size = psb_size + 2 + ip_packet_size + 2;  // MODE, FUP, PSBEND
constexpr std::size_t most_encoded_size = 2 * long_tnt_size;

constexpr std::size_t encoded_size(unsigned tnt_count) {
  return (tnt_count + long_tnt_bits - 1) / long_tnt_bits * long_tnt_size;
}

}  // namespace

class LibiptWalker::Decoder {
 public:
  explicit Decoder(const pt_config& config) : config_(config) {
    // Without these, libipt recurses at each call and backward jump, and a loop overflows the
    // stack.
    config_.flags = {};
    config_.flags.variant.block.end_on_call = 1;
    config_.flags.variant.block.end_on_jump = 1;
  }

  WalkStatus walk(Walk& walk) {
    WalkState& at = walk.at;
    if (at.tnt_count == 0 && !walk.at_branch()) return WalkStatus::done;
    select_image(walk.code);
    encode(walk);
    bool synced = false;
    BlockNode* node = nullptr;
    Address node_address{};
    std::size_t last_progress = walk.runs.size;

    while (at.tnt_count != 0 || walk.at_branch()) {
      // Our own blocks up to the next branch say how many instructions to expect from libipt.
      const Address begin = *at.address;
      std::size_t count = 0;
      do {
        if (count != 0) at.address = node->end(*at.address);
        node = block_after(node, node_address, walk, synced);
        node_address = *at.address;
        if (node == nullptr) return WalkStatus::no_code;
        // libipt does not wrap a target around at 64 KiB or 4 GiB.
        const bool wraps = node->target(node_address) != node->unwrapped_target(node_address);
        if (node->misread_by_libipt || wraps) return walk_graph(walk);
        if (!walk.runs.push({*at.address, node, at.time})) return WalkStatus::over_limit;
        count += node->count;
        walk.instructions += node->count;
      } while (node->ending == Ending::none);
      if (walk.runs.size - last_progress > RunBuffer::room &&
          walk.loops_for_ever(*at.address, at.tnt_count)) {
        return WalkStatus::endless_loop;
      }

      if (!synced) restart(walk, begin);
      while (reported_ahead_ < count && status_ >= 0) next_block();
      if (reported_ahead_ < count && status_ != -pte_retstack_empty) return WalkStatus::mismatch;
      reported_ahead_ -= std::min(reported_ahead_, count);

      if (node->pushes()) at.stack.push(node->end(*at.address));
      std::optional<Address> caller;
      if (!node->is_direct()) {
        if (const WalkStatus status = use_packet(walk, *node, caller); status != WalkStatus::done)
          return status;
        last_progress = walk.runs.size;
        at.time = std::max(at.time, walk.pending_time);
      }

      synced = true;
      if (reported_ahead_ != 0) {  // libipt ran on through a branch to the next instruction
        at.address = node->target(*at.address);
      } else if (status_ >= 0) {
        next_block();
        at.address = Address{block_.ip};
      } else if (!caller) {
        return WalkStatus::mismatch;
      }
      if (caller && (status_ < 0 || at.address != caller)) {
        at.address = caller;
        synced = false;
      }
      if (walk.packet != first_packet_ && walk.leaves_segment(walk.packet[-1])) break;
    }
    return WalkStatus::done;
  }

 private:
  // Our block at the address that libipt has reached. A link is the quickest way to it, and shows
  // that libipt already has the section.
  BlockNode* block_after(BlockNode* from, Address from_address, Walk& walk, bool& synced) {
    const Address address = *walk.at.address;
    if (from != nullptr && from->ending <= Ending::call) {
      const bool taken = address != from->end(from_address);
      if (address == (taken || from->is_direct() ? from->target(from_address) : address)) {
        if (BlockNode* linked = walk.code.linked(*from, from_address, taken)) return linked;
      }
    }
    BlockNode* const node = walk.code.block_at(address);
    if (node != nullptr && add_sections(walk.code, address, node->size)) synced = false;
    return node;
  }

  // Consumes the TNT bit or TIP that libipt has used for this block. A compressed return sets
  // `caller`.
  static WalkStatus use_packet(Walk& walk, const BlockNode& node, std::optional<Address>& caller) {
    WalkState& at = walk.at;
    if (at.tnt_count == 0 && walk.packet->kind == Packet::Kind::tnt) walk.load_tnt();
    const bool is_return = node.ending == Ending::ret;
    if (node.ending == Ending::conditional || (is_return && at.tnt_count != 0)) {
      if (at.tnt_count == 0 || (is_return && (at.tnt >> 63) == 0)) return WalkStatus::mismatch;
      if (is_return) caller = at.stack.pop();
      if (is_return && !caller) return WalkStatus::empty_stack;
      at.tnt <<= 1;
      --at.tnt_count;
    } else {
      if (!walk.has_tip(at.tnt_count)) return WalkStatus::mismatch;
      if (is_return) at.stack.pop();
      ++walk.packet;
      walk.confirmed_runs = walk.runs.size;
    }
    return WalkStatus::done;
  }

  // libipt gets its code from this callback. By itself it would map the file, which may have
  // changed.
  static int read_code(std::uint8_t* out, std::size_t size, const pt_asid* /*asid*/,
                       std::uint64_t ip, void* context) {
    auto& self = *static_cast<Decoder*>(context);
    const Address address{ip};
    if (!self.read_last_.holds(address)) {
      const auto next = self.ranges_->upper_bound(address);
      if (next == self.ranges_->begin() || !std::prev(next)->second.holds(address))
        return -pte_nomap;
      self.read_last_ = std::prev(next)->second;
    }
    try {
      const Bytes bytes = self.read_last_.section->read(address - self.read_last_.begin, size);
      std::ranges::copy(bytes, out);
      return static_cast<int>(bytes.size());
    } catch (...) {
      self.failure_ = std::current_exception();
      return -pte_bad_file;
    }
  }

  void select_image(const CodeCursor& code) {
    if (range_count_ + images_.size() > most_ranges) {
      images_.clear();
      range_count_ = 0;
    }
    ranges_ = &images_[code.serial()];
    last_added_ = read_last_ = {};
  }

  // Lets libipt read these bytes. Returns whether it could not before.
  bool add_sections(CodeCursor& code, Address address, std::uint64_t size) {
    bool added = false;
    for (const Address byte : {address, address + (size - 1)}) {
      if (last_added_.holds(byte)) continue;
      last_added_ = code.range_at(byte);
      if (!ranges_->try_emplace(last_added_.begin, last_added_).second) continue;
      ++range_count_;
      added = true;
    }
    return added;
  }

  void put(const pt_packet& packet) { pt_enc_next(encoder_.get(), &packet); }

  void put_ip(pt_packet_type type, std::uint64_t address) {
    put({.type = type, .payload = {.ip = {pt_ipc_full, address}}});
  }

  // If two TNT packets are needed, the second is the full one, since a deferred TIP can only be
  // overtaken by the bits of the packet right before it.
  void put_tnt(std::uint64_t tnt, unsigned count) {
    while (count != 0) {
      const unsigned now = count > long_tnt_bits ? count - long_tnt_bits : count;
      put({.type = ppt_tnt_64,
           .payload = {.tnt = {static_cast<std::uint8_t>(now), tnt >> (64 - now)}}});
      tnt <<= now;
      count -= now;
    }
  }

  void encode(const Walk& walk) {
    const auto packets = static_cast<std::size_t>(walk.end - walk.packet);
    const std::size_t size = psb_plus_size + (packets + 3) * most_encoded_size;
    if (!decoder_ || trace_.size() < size) {
      trace_.resize(std::max(trace_.size(), 2 * size));
      config_.begin = trace_.data();
      config_.end = trace_.data() + trace_.size();
      encoder_ = own<pt_free_encoder>(pt_alloc_encoder(&config_));
      decoder_ = own<pt_blk_free_decoder>(pt_blk_alloc_decoder(&config_));
      pt_image_set_callback(pt_blk_get_image(decoder_.get()), read_code, this);
    }

    first_packet_ = walk.packet;
    offsets_.clear();
    std::size_t offset = psb_plus_size + most_encoded_size;
    pt_enc_sync_set(encoder_.get(), offset);
    for (const Packet& packet : std::span(walk.packet, walk.end)) {
      offsets_.push_back(offset);
      if (packet.kind == Packet::Kind::tnt) {
        put_tnt(packet.value, packet.count);
        offset += encoded_size(packet.count);
      } else if (packet.kind == Packet::Kind::tip) {
        put_ip(ppt_tip, packet.value);
        offset += ip_packet_size;
      }
    }
    offsets_.push_back(offset);
    // libipt reads a block and a packet ahead. These two keep it out of stale bytes.
    put_ip(ppt_tip, 0);
    put_ip(ppt_tip, 0);
  }

  // Restarts libipt at `address`: writes a PSB+ and the unused TNT bits over packets already used.
  void restart(const Walk& walk, Address address) {
    const std::size_t offset = offsets_[static_cast<std::size_t>(walk.packet - first_packet_)] -
                               encoded_size(walk.at.tnt_count) - psb_plus_size;
    const Mode mode = walk.code.mode();
    pt_enc_sync_set(encoder_.get(), offset);
    put({.type = ppt_psb});
    pt_packet exec{.type = ppt_mode};
    exec.payload.mode = {pt_mol_exec, {.exec = {mode == Mode::bits64, mode == Mode::bits32}}};
    put(exec);
    put_ip(ppt_fup, raw(address));
    put({.type = ppt_psbend});
    put_tnt(walk.at.tnt, walk.at.tnt_count);
    status_ = pt_blk_sync_set(decoder_.get(), offset);
    reported_ahead_ = 0;
  }

  void next_block() {
    for (pt_event event; status_ >= 0 && (status_ & pts_event_pending) != 0;) {
      status_ = pt_blk_event(decoder_.get(), &event, sizeof event);
    }
    if (status_ < 0) return;
    status_ = pt_blk_next(decoder_.get(), &block_, sizeof block_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    if (status_ == -pte_nomem) throw std::bad_alloc();
    reported_ahead_ += block_.ninsn;
  }

  pt_config config_;
  using Ranges = std::map<Address, CodeCursor::Range>;
  std::unordered_map<std::uint64_t, Ranges> images_;  // the code that libipt may read, by view
  Ranges* ranges_ = nullptr;
  std::size_t range_count_ = 0;
  CodeCursor::Range read_last_;
  std::exception_ptr failure_;    // of read_code(), which must not throw through libipt
  CodeCursor::Range last_added_;  // known to be in `ranges_`

  std::vector<std::uint8_t> trace_;
  std::vector<std::size_t> offsets_;  // in `trace_`, of each of the segment's packets
  const Packet* first_packet_ = nullptr;
  std::unique_ptr<pt_encoder, Release<pt_free_encoder>> encoder_;
  std::unique_ptr<pt_block_decoder, Release<pt_blk_free_decoder>> decoder_;
  pt_block block_{};
  int status_ = 0;
  std::size_t reported_ahead_ = 0;  // instructions from libipt that are not yet in our runs
};

LibiptWalker::LibiptWalker(const pt_config& config) : decoder_(std::make_unique<Decoder>(config)) {}
LibiptWalker::~LibiptWalker() = default;
WalkStatus LibiptWalker::walk(Walk& walk) { return decoder_->walk(walk); }

}  // namespace ptsb::flow
