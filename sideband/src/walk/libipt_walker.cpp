// Lets libipt's block decoder follow the branches.
//
// libipt starts only at a PSB, and its return stack can be neither read nor set. So it is given
// the segment's branch packets behind a made-up PSB+, and is started again the same way wherever
// it lacks a return address or a section. From an instruction that it is known to misread, the
// graph walker takes over.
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

// Bounds the memory for views of the code that are long past.
constexpr std::size_t most_windows = 2048;

constexpr unsigned long_tnt_bits = 47;
constexpr std::size_t long_tnt_size = 8, address_packet_size = 9;
constexpr std::size_t header_size = psb_size + 2 + address_packet_size + 2;  // MODE, FUP, PSBEND
constexpr std::size_t most_step_size = 2 * long_tnt_size;

constexpr std::size_t encoded_size(unsigned bit_count) {
  return (bit_count + long_tnt_bits - 1) / long_tnt_bits * long_tnt_size;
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

  Stop walk(Walk& walk) {
    Position& at = walk.at;
    if (at.bit_count == 0 && !walk.at_branch()) return Stop::done;
    select_image(walk.code);
    encode(walk);
    bool synced = false;
    Node* node = nullptr;
    Address node_address{};
    std::size_t last_progress = walk.runs.size;

    while (at.bit_count != 0 || walk.at_branch()) {
      // Our blocks up to the next branch say how many instructions to expect.
      const Address begin = *at.address;
      std::size_t count = 0;
      do {
        if (count != 0) at.address = node->end(*at.address);
        node = block_after(node, node_address, walk, synced);
        node_address = *at.address;
        if (node == nullptr) return Stop::no_code;
        if (node->misread_by_libipt) return walk_graph(walk);
        if (!walk.runs.push({*at.address, node, at.time})) return Stop::over_limit;
        count += node->count;
        walk.instructions += node->count;
      } while (node->ending == Ending::none);
      if (walk.runs.size - last_progress > RunBuffer::room &&
          walk.loops_for_ever(*at.address, at.bit_count)) {
        return Stop::endless_loop;
      }

      if (!synced) restart(walk, begin);
      while (unclaimed_ < count && status_ >= 0) next_block();
      if (unclaimed_ < count && status_ != -pte_retstack_empty) return Stop::mismatch;
      unclaimed_ -= std::min(unclaimed_, count);

      if (node->pushes()) at.stack.push(node->end(*at.address));
      std::optional<Address> caller;
      if (!node->is_direct()) {
        if (const Stop stop = use_step(walk, *node, caller); stop != Stop::done) return stop;
        last_progress = walk.runs.size;
        at.time = std::max(at.time, walk.due);
      }

      synced = true;
      if (unclaimed_ != 0) {  // libipt ran on through a branch to the next instruction
        at.address = node->target(*at.address);
      } else if (status_ >= 0) {
        next_block();
        at.address = Address{block_.ip};
        // In 32-bit code, libipt lets a relative branch leave the 4 GiB that it wraps around in.
        if (node->mode != Mode::bits64 && (block_.ip >> 32) != 0 && node->displacement() != 0 &&
            Address{block_.ip & 0xffff'ffff} == node->target(node_address)) {
          at.address = node->target(node_address);
          synced = false;
        }
      } else if (!caller) {
        return Stop::mismatch;
      }
      if (caller && (status_ < 0 || at.address != caller)) {
        at.address = caller;
        synced = false;
      }
      if (walk.step != first_step_ && walk.leaves_segment(walk.step[-1])) break;
    }
    return Stop::done;
  }

 private:
  // Our block at the address that libipt has come to. A link is the quickest way to it, and shows
  // that libipt has the section.
  Node* block_after(Node* from, Address from_address, Walk& walk, bool& synced) {
    const Address address = *walk.at.address;
    Node* node = nullptr;
    if (from != nullptr && from->ending <= Ending::call) {
      const bool taken = address != from->end(from_address);
      if (address == (taken || from->is_direct() ? from->target(from_address) : address)) {
        if (from->links[taken] != nullptr) return from->links[taken];
        node = walk.code.link(*from, from_address, taken);
      }
    }
    if (node == nullptr) node = walk.code.block_at(address);
    if (node != nullptr && add_sections(walk.code, address, node->size)) synced = false;
    return node;
  }

  // Keeps count of what libipt has used. `caller` is set by a compressed return.
  static Stop use_step(Walk& walk, const Node& node, std::optional<Address>& caller) {
    Position& at = walk.at;
    if (at.bit_count == 0 && walk.step->kind == Step::Kind::bits) walk.load_bits();
    const bool is_return = node.ending == Ending::ret;
    if (node.ending == Ending::conditional || (is_return && at.bit_count != 0)) {
      if (at.bit_count == 0 || (is_return && (at.bits >> 63) == 0)) return Stop::mismatch;
      if (is_return) caller = at.stack.pop();
      if (is_return && !caller) return Stop::empty_stack;
      at.bits <<= 1;
      --at.bit_count;
    } else {
      if (!walk.has_target(at.bit_count)) return Stop::mismatch;
      if (is_return) at.stack.pop();
      ++walk.step;
      walk.confirmed = walk.runs.size;
    }
    return Stop::done;
  }

  // libipt reads code through us, since it would map a file, which may have changed by now.
  static int read_code(std::uint8_t* out, std::size_t size, const pt_asid* /*asid*/,
                       std::uint64_t ip, void* context) {
    auto& self = *static_cast<Decoder*>(context);
    const Address address{ip};
    if (!self.read_last_.holds(address)) {
      const auto next = self.windows_->upper_bound(address);
      if (next == self.windows_->begin() || !std::prev(next)->second.holds(address))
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
    if (window_count_ + images_.size() > most_windows) {
      images_.clear();
      window_count_ = 0;
    }
    windows_ = &images_[code.serial()];
    known_ = read_last_ = {};
  }

  // Whether the image lacked any of these bytes.
  bool add_sections(CodeCursor& code, Address address, std::uint64_t size) {
    bool added = false;
    for (const Address byte : {address, address + (size - 1)}) {
      if (known_.holds(byte)) continue;
      known_ = code.window_at(byte);
      if (!windows_->try_emplace(known_.begin, known_).second) continue;
      ++window_count_;
      added = true;
    }
    return added;
  }

  void put(const pt_packet& packet) { pt_enc_next(encoder_.get(), &packet); }

  void put_address(pt_packet_type type, std::uint64_t address) {
    put({.type = type, .payload = {.ip = {pt_ipc_full, address}}});
  }

  // The last packet is the full one, since only its bits can be ahead of a held-back target.
  void put_bits(std::uint64_t bits, unsigned count) {
    while (count != 0) {
      const unsigned now = count > long_tnt_bits ? count - long_tnt_bits : count;
      put({.type = ppt_tnt_64,
           .payload = {.tnt = {static_cast<std::uint8_t>(now), bits >> (64 - now)}}});
      bits <<= now;
      count -= now;
    }
  }

  void encode(const Walk& walk) {
    const auto steps = static_cast<std::size_t>(walk.end - walk.step);
    const std::size_t size = header_size + (steps + 3) * most_step_size;
    if (!decoder_ || trace_.size() < size) {
      trace_.resize(std::max(trace_.size(), 2 * size));
      config_.begin = trace_.data();
      config_.end = trace_.data() + trace_.size();
      encoder_ = own<pt_free_encoder>(pt_alloc_encoder(&config_));
      decoder_ = own<pt_blk_free_decoder>(pt_blk_alloc_decoder(&config_));
      pt_image_set_callback(pt_blk_get_image(decoder_.get()), read_code, this);
    }

    first_step_ = walk.step;
    offsets_.clear();
    std::size_t offset = header_size + most_step_size;
    pt_enc_sync_set(encoder_.get(), offset);
    for (const Step& step : std::span(walk.step, walk.end)) {
      offsets_.push_back(offset);
      if (step.kind == Step::Kind::bits) {
        put_bits(step.value, step.count);
        offset += encoded_size(step.count);
      } else if (step.kind == Step::Kind::target) {
        put_address(ppt_tip, step.value);
        offset += address_packet_size;
      }
    }
    offsets_.push_back(offset);
    // libipt reads a block and a packet ahead. These keep it out of older bytes.
    put_address(ppt_tip, 0);
    put_address(ppt_tip, 0);
  }

  // Writes a PSB+ and the unused bits over the packets that have been used.
  void restart(const Walk& walk, Address address) {
    const std::size_t offset = offsets_[static_cast<std::size_t>(walk.step - first_step_)] -
                               encoded_size(walk.at.bit_count) - header_size;
    const Mode mode = walk.code.mode();
    pt_enc_sync_set(encoder_.get(), offset);
    put({.type = ppt_psb});
    pt_packet exec{.type = ppt_mode};
    exec.payload.mode = {pt_mol_exec, {.exec = {mode == Mode::bits64, mode == Mode::bits32}}};
    put(exec);
    put_address(ppt_fup, raw(address));
    put({.type = ppt_psbend});
    put_bits(walk.at.bits, walk.at.bit_count);
    status_ = pt_blk_sync_set(decoder_.get(), offset);
    unclaimed_ = 0;
  }

  void next_block() {
    for (pt_event event; status_ >= 0 && (status_ & pts_event_pending) != 0;) {
      status_ = pt_blk_event(decoder_.get(), &event, sizeof event);
    }
    if (status_ < 0) return;
    status_ = pt_blk_next(decoder_.get(), &block_, sizeof block_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    if (status_ == -pte_nomem) throw std::bad_alloc();
    unclaimed_ += block_.ninsn;
  }

  pt_config config_;
  using Windows = std::map<Address, CodeCursor::Window>;
  std::unordered_map<std::uint64_t, Windows> images_;  // the code that libipt may read, by view
  Windows* windows_ = nullptr;
  std::size_t window_count_ = 0;
  CodeCursor::Window read_last_;
  std::exception_ptr failure_;  // of read_code(), which must not throw through libipt
  CodeCursor::Window known_;    // to be in the image

  std::vector<std::uint8_t> trace_;
  std::vector<std::size_t> offsets_;  // of each step's packets
  const Step* first_step_ = nullptr;
  std::unique_ptr<pt_encoder, Release<pt_free_encoder>> encoder_;
  std::unique_ptr<pt_block_decoder, Release<pt_blk_free_decoder>> decoder_;
  pt_block block_{};
  int status_ = 0;
  std::size_t unclaimed_ = 0;  // instructions that libipt has reported and we have not
};

LibiptWalker::LibiptWalker(const pt_config& config) : decoder_(std::make_unique<Decoder>(config)) {}
LibiptWalker::~LibiptWalker() = default;
Stop LibiptWalker::walk(Walk& walk) { return decoder_->walk(walk); }

}  // namespace ptsb::flow
