// The visitor that writes. decoder.hpp says what each member means.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "record/wire.hpp"

namespace pevent {

class Encoder {
 public:
  static constexpr bool reading = false;

  // Appends to `out`. Positions and alignment count from its present end.
  Encoder(std::vector<u8>& out, const Layout& layout)
      : layout(layout), out_(out), start_(out.size()), end_(start_) {}

  const Layout layout;

  template <class T>
  void operator()(const char* /*name*/, const T& value) {
    if constexpr (Scalar<T>) {
      store(grow(sizeof value), value, layout.order);
    } else {
      // Descriptions change what they are given only when reading.
      describe(*this, const_cast<T&>(value));
    }
  }

  template <Scalar T>
  void hex(const char* name, T value) {
    (*this)(name, value);
  }

  void bit_fields(const char* name, u64 value, BitFields widths) {
    (*this)(name,
            layout.order == ByteOrder::big ? repack(value, widths, ByteOrder::little) : value);
  }

  template <class Width>
  u64 count(const char* name, Width /*stored*/, u64 actual) {
    require(actual <= std::numeric_limits<Width>::max(), name, "is too large");
    (*this)(name, static_cast<Width>(actual));
    return actual;
  }

  static u64 rest(std::size_t /*item_size*/, u64 actual) { return actual; }
  static bool more(std::size_t /*size*/, bool present = true) { return present; }

  template <class T, class Each>
  void list(const char* name, std::vector<T>& items, u64 count, Each each) {
    require(items.size() == count, name, "has the wrong number of entries");
    for (T& item : items) each(item);
  }
  template <class T>
  void list(const char* name, std::vector<T>& items, u64 count) {
    list(name, items, count, [&](T& item) { (*this)(name, item); });
  }

  void bytes(const char* name, Bytes value, u64 size) {
    require(value.size() <= size, name, "is too long");
    if (!ok()) return;
    u8* at = grow(size);
    if (!value.empty()) std::memcpy(at, value.data(), value.size());
  }

  void chars(const char* name, std::string_view value, u64 size) {
    require(value.find('\0') == std::string_view::npos, name, "holds a zero byte");
    bytes(name, as_bytes(value), size);
  }

  void text(const char* name, std::string_view value, std::size_t unit = 8) {
    chars(name, value, padded(value.size() + 1, unit));
  }

  // Growing the buffer once is faster than for each field. resize() takes the spare bytes away.
  void add_spare_bytes(std::size_t size) { out_.resize(end_ + size); }
  void resize(std::size_t size) { out_.resize(end_ = start_ + size); }

  void reserved(u64 size) { grow(size); }
  void pad(u64 size) { grow(size); }
  void align() { pad(padded(position()) - position()); }

  void require(bool holds, const char* name, const char* otherwise) {
    if (!holds && ok()) cause_ = std::string(name) + " " + otherwise;
  }

  [[nodiscard]] bool ok() const { return cause_.empty(); }
  [[nodiscard]] std::size_t position() const { return end_ - start_; }
  [[nodiscard]] const std::string& cause() const { return cause_; }

 private:
  u8* grow(std::size_t size) {
    end_ += size;
    if (end_ > out_.size()) extend();
    return out_.data() + end_ - size;
  }
  // Out of line: every field of every record would otherwise carry a copy of vector's growth.
  [[gnu::noinline]] void extend() { out_.resize(end_); }

  std::vector<u8>& out_;
  std::size_t start_, end_;
  std::string cause_;
};

}  // namespace pevent
