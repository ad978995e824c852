// The visitor that prints. record/decoder.hpp says what each member means.
#pragma once

#include <vector>

#include "print/line.hpp"
#include "record/wire.hpp"

namespace pevent {

class FieldPrinter {
 public:
  static constexpr bool reading = false;

  FieldPrinter(Line& line, const Layout& layout) : layout(layout), line_(line) {}

  const Layout& layout;

  template <class T>
  void operator()(const char* name, T& value) {
    if constexpr (std::is_same_v<T, Address>) {
      hex(name, raw(value));
    } else if constexpr (std::is_same_v<T, Time>) {
      line_.time(label(name), value);
    } else if constexpr (std::is_same_v<T, Pid> || std::is_same_v<T, Tid> ||
                         std::is_same_v<T, Cpu>) {
      line_.signed_number(label(name), static_cast<std::int32_t>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      line_.real(label(name), value);
    } else if constexpr (std::is_signed_v<T>) {
      line_.signed_number(label(name), value);
    } else if constexpr (Scalar<T>) {
      line_.number(label(name), static_cast<u64>(value));
    } else {
      line_.begin_group(label(name));
      inside(false, [&] { describe(*this, value); });
      line_.end_group();
    }
  }

  void hex(const char* name, u64 value) { line_.hex(label(name), value); }
  void bit_fields(const char* name, u64 value, BitFields /*widths*/) { hex(name, value); }

  template <class Width>
  static u64 count(const char* /*name*/, Width /*stored*/, u64 actual) {
    return actual;
  }
  static u64 rest(std::size_t /*item_size*/, u64 actual) { return actual; }
  static bool more(std::size_t /*size*/, bool present = true) { return present; }

  template <class T, class Each>
  void list(const char* name, std::vector<T>& items, u64 /*count*/, Each each) {
    line_.begin_list(label(name));
    inside(true, [&] {
      for (T& item : items) each(item);
    });
    line_.end_list();
  }
  template <class T>
  void list(const char* name, std::vector<T>& items, u64 count) {
    list(name, items, count, [&](T& item) { (*this)(name, item); });
  }

  void bytes(const char* name, Bytes value, u64 /*size*/) { line_.bytes(label(name), value); }
  void chars(const char* name, std::string_view value, u64 /*size*/) { text(name, value); }
  void text(const char* name, std::string_view value, std::size_t /*unit*/ = 8) {
    line_.text(label(name), value);
  }

  static void reserved(u64 /*size*/) {}
  static void pad(u64 /*size*/) {}
  static void align() {}
  static void require(bool /*holds*/, const char* /*name*/, const char* /*otherwise*/) {}

 private:
  [[nodiscard]] std::string_view label(std::string_view name) const {
    return in_list_ ? std::string_view() : name;
  }

  void inside(bool list, auto print) {
    const bool outer = std::exchange(in_list_, list);
    print();
    in_list_ = outer;
  }

  Line& line_;
  bool in_list_ = false;
};

}  // namespace pevent
