// SPDX-License-Identifier: MIT
// Part of <objzone.hpp>: the macros that describe structs and enums, and what else needs the preprocessor.
#ifndef OBJZONE_CXX_MACROS_HPP
#define OBJZONE_CXX_MACROS_HPP

// Otherwise gcc follows each error with hundreds of notes on how these have expanded.
#pragma GCC system_header

#include <cstddef>
#include <type_traits>
#include <utility>

// After a struct, in its namespace or the global one: the name of its type in zones, and all of its
// members. One within a struct that has no description of its own is listed like "pos.x".
#define OZ_DESCRIBE(Type, name, ...) OZ_DESCRIBE_DERIVED(Type, void, name, __VA_ARGS__)

// The same for one with a base that has been described. List only the members that it adds.
#define OZ_DESCRIBE_DERIVED(Type, Base, name, ...) \
	_Pragma("GCC diagnostic push") \
	_Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"") \
	[[maybe_unused]] constexpr auto oz_description_(::oz::detail::tag<Type>) \
	{ \
		using oz_type_ = Type; \
		constexpr ::oz::detail::member<Type> oz_members_[] = { OZ_EACH_(OZ_ITEMS_A_, __VA_ARGS__) }; \
		constexpr auto oz_result_ = ::oz::detail::describe<Type, Base>(name, oz_members_); \
		static_assert(!oz_result_.has_odd_size, "objzone: " #Type " would have another size in the other width: " \
			      "use oz_i64, oz_u64 and oz_double for members of 8 bytes, and do not pack it"); \
		static_assert(!oz_result_.lacks_a_member, "objzone: " #Type " has a member or a base that is not listed here"); \
		return oz_result_; \
	} \
	_Pragma("GCC diagnostic pop")

// In that list: a member of a union, which holds a value only while the member @tag has one of the values.
#define OZ_WHEN(member, tag, ...) (OZ_MEMBER_OF_, member, #tag, __VA_ARGS__)

// In that list: there is no other member, so each gap is padding. An aggregate has no need of this.
#define OZ_NO_OTHER_MEMBERS (OZ_DECLARE_WHOLE_, ~)

// Within a class, so that its description can list private members.
#define OZ_FRIEND(Type) friend constexpr auto oz_description_(::oz::detail::tag<Type>)

// After an enum that has numbers below -128 or above 1023, whose names are not found otherwise.
#define OZ_DESCRIBE_ENUM(Enum, name, ...) OZ_NAME_NUMBERS_(Enum, "enum", name, __VA_ARGS__)

// After one whose values are combinations of bits.
#define OZ_DESCRIBE_FLAGS(Enum, name, ...) OZ_NAME_NUMBERS_(Enum, "flags", name, __VA_ARGS__)

#define OZ_NAME_NUMBERS_(Enum, word, name, ...) \
	[[maybe_unused]] constexpr auto oz_enumerators_(::oz::detail::tag<Enum>) \
	{ \
		using oz_type_ = Enum; \
		constexpr ::oz::detail::enumerator<Enum> oz_names_[] = { OZ_EACH_(OZ_NAMES_A_, __VA_ARGS__) }; \
		return ::oz::detail::describe_enum(word, name, oz_names_); \
	}

// Generic lambdas ask about the member, so that a wrong name is no error but the one here.
#define OZ_MEMBER_OF_(name, tag_name, ...) [] { \
	using ::oz::detail::fault; \
	constexpr auto oz_it_ = ::oz::detail::member_of<oz_type_, ::oz::detail::values<__VA_ARGS__>>(#name, tag_name, \
		[](auto *oz_at_) -> ::oz::detail::tag<decltype(oz_at_->name)> { return {}; }, \
		[](auto *oz_at_) -> decltype(void(::oz::detail::address_of(&oz_at_->name)), size_t()) { \
			return offsetof(std::remove_pointer_t<decltype(oz_at_)>, name); }, \
		[](auto *oz_at_) { oz_at_->name = ::oz::detail::all_ones<decltype(oz_at_->name)>(); }); \
	OZ_REFUSE_(missing, #name, "is no member of this struct; if it is a private one, put OZ_FRIEND() in the class") \
	OZ_REFUSE_(raw_pointer, #name, "is a reference, or a pointer to a function or a member, which means nothing to another process: use oz::ptr or oz_symbol") \
	OZ_REFUSE_(vague_size, #name, "has a long, and long has another size in the other width: use int32_t or oz_i64") \
	OZ_REFUSE_(misaligned, #name, "would be laid out differently in the other width: use oz_i64, oz_u64 or " \
		   "oz_double for 8 bytes, give a std::bitset a multiple of 64 bits, and do not pack the struct") \
	OZ_REFUSE_(bad_key, #name, "is a map, and a key has to be an oz::string, an integer, an enum, or a described " \
		   "struct of up to 32 bytes that has only integers and enums, and no padding") \
	OZ_REFUSE_(not_flat, #name, "is an optional or in a union, and so cannot have a container or a lock: use a pointer") \
	OZ_REFUSE_(unknown, #name, "cannot be shared: use a number, oz::string, oz::vector, oz::map, or a struct " \
		   "that has an earlier OZ_DESCRIBE(); a struct can hold its own kind only through oz::ptr") \
	return oz_it_; }()

#define OZ_REFUSE_(its_fault, name, why) static_assert(oz_it_.kind.why_not != fault::its_fault, "objzone: '" name "' " why);
#define OZ_DECLARE_WHOLE_(unused) ::oz::detail::member<oz_type_>()

// An item is a member's name, or else a macro and its arguments in parentheses.
#define OZ_ITEM_(item)		OZ_PICK_(OZ_HAS_MACRO_ item, OZ_PLAIN_ITEM_, ~)(item)
#define OZ_HAS_MACRO_(...)	~, OZ_MACRO_ITEM_
#define OZ_PLAIN_ITEM_(name)	OZ_MEMBER_OF_(name, nullptr, )
#define OZ_MACRO_ITEM_(item)	OZ_APPLY_ item
#define OZ_APPLY_(macro, ...)	macro(__VA_ARGS__)

// Each pair takes turns along a sequence like (a)(b)(c), and the one that is left over gets a suffix.
#define OZ_ITEMS_A_(item)	OZ_ITEM_(item), OZ_ITEMS_B_
#define OZ_ITEMS_B_(item)	OZ_ITEM_(item), OZ_ITEMS_A_
#define OZ_NAMES_A_(name)	{ #name, oz_type_::name }, OZ_NAMES_B_
#define OZ_NAMES_B_(name)	{ #name, oz_type_::name }, OZ_NAMES_A_
#define OZ_ITEMS_A_END_
#define OZ_ITEMS_B_END_
#define OZ_NAMES_A_END_
#define OZ_NAMES_B_END_
#define OZ_EACH_(first, ...)	OZ_WALK_(first, OZ_EXPAND_(OZ_WRAP_(__VA_ARGS__, ()(), ~)))
#define OZ_WALK_(first, items)	OZ_FINISH_(first items)
#define OZ_FINISH_(...)		OZ_PASTE_END_(__VA_ARGS__)
#define OZ_PASTE_END_(...)	__VA_ARGS__##END_

// The preprocessor has no loops. Each scan wraps one more item, and there are over 300 scans.
#define OZ_WRAP_(item, next, ...) (item) OZ_PICK_(OZ_IS_LAST_ next, OZ_GO_ON_, ~) OZ_NOTHING_()()(next, __VA_ARGS__, ~)
#define OZ_IS_LAST_(...)	OZ_IS_LAST2_
#define OZ_IS_LAST2_()		~, OZ_STOP_
#define OZ_PICK_(...)		OZ_SECOND_(__VA_ARGS__)
#define OZ_SECOND_(a, b, ...)	b
#define OZ_GO_ON_()		OZ_WRAP_
#define OZ_STOP_()		OZ_NOTHING_
#define OZ_NOTHING_(...)
#define OZ_EXPAND_(...)		OZ_EXPAND3_(OZ_EXPAND3_(OZ_EXPAND3_(OZ_EXPAND3_(__VA_ARGS__))))
#define OZ_EXPAND3_(...)	OZ_EXPAND2_(OZ_EXPAND2_(OZ_EXPAND2_(OZ_EXPAND2_(__VA_ARGS__))))
#define OZ_EXPAND2_(...)	OZ_EXPAND1_(OZ_EXPAND1_(OZ_EXPAND1_(OZ_EXPAND1_(__VA_ARGS__))))
#define OZ_EXPAND1_(...)	OZ_EXPAND0_(OZ_EXPAND0_(OZ_EXPAND0_(OZ_EXPAND0_(__VA_ARGS__))))
#define OZ_EXPAND0_(...)	__VA_ARGS__

namespace oz::detail
{

// Whether an aggregate T can be given @count empty braces, and then a Last if there is one. Each
// pair of braces takes exactly one base or member, so this counts those. No pack expands to braces.
template <size_t count> struct braces;

inline constexpr size_t most_braces = 128;

#define OZ_TRY_BRACES1_(count, ...) \
	template <> struct braces<count> { \
		template <class T, class... Last> \
		static auto test(int) -> decltype(void(T{ __VA_ARGS__ std::declval<Last>()... }), std::true_type()); \
		template <class...> static std::false_type test(...); \
	};
#define OZ_BRACES1_  {},
#define OZ_BRACES2_  OZ_BRACES1_ OZ_BRACES1_
#define OZ_BRACES4_  OZ_BRACES2_ OZ_BRACES2_
#define OZ_BRACES8_  OZ_BRACES4_ OZ_BRACES4_
#define OZ_BRACES16_ OZ_BRACES8_ OZ_BRACES8_
#define OZ_BRACES32_ OZ_BRACES16_ OZ_BRACES16_
#define OZ_TRY_BRACES2_(n, ...)  OZ_TRY_BRACES1_(n, __VA_ARGS__) OZ_TRY_BRACES1_(n + 1, __VA_ARGS__ OZ_BRACES1_)
#define OZ_TRY_BRACES4_(n, ...)  OZ_TRY_BRACES2_(n, __VA_ARGS__) OZ_TRY_BRACES2_(n + 2, __VA_ARGS__ OZ_BRACES2_)
#define OZ_TRY_BRACES8_(n, ...)  OZ_TRY_BRACES4_(n, __VA_ARGS__) OZ_TRY_BRACES4_(n + 4, __VA_ARGS__ OZ_BRACES4_)
#define OZ_TRY_BRACES16_(n, ...) OZ_TRY_BRACES8_(n, __VA_ARGS__) OZ_TRY_BRACES8_(n + 8, __VA_ARGS__ OZ_BRACES8_)
#define OZ_TRY_BRACES32_(n, ...) OZ_TRY_BRACES16_(n, __VA_ARGS__) OZ_TRY_BRACES16_(n + 16, __VA_ARGS__ OZ_BRACES16_)
#define OZ_TRY_BRACES64_(n, ...) OZ_TRY_BRACES32_(n, __VA_ARGS__) OZ_TRY_BRACES32_(n + 32, __VA_ARGS__ OZ_BRACES32_)

OZ_TRY_BRACES64_(0, )
OZ_TRY_BRACES64_(64, OZ_BRACES32_ OZ_BRACES32_)

template <class T, size_t count, class... Last>
inline constexpr bool takes_braces = decltype(braces<count>::template test<T, Last...>(0))::value;

// The compiler's name for this has the name of each value that is an enumerator.
template <auto... values> constexpr auto spelling_of() { return __PRETTY_FUNCTION__; }
template <class T> constexpr auto spelling_of() { return __PRETTY_FUNCTION__; }

// Unless an enum has a fixed underlying type, clang objects to a constant beyond its range. Where it has
// a warning for that, the warning stops the build. Later it is no constant, and stays a number here.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wenum-constexpr-conversion"
template <class Enum, int number, class = void> inline constexpr auto any_value = number;
template <class Enum, int number>
inline constexpr auto any_value<Enum, number, std::void_t<std::integral_constant<Enum, static_cast<Enum>(number)>>> = static_cast<Enum>(number);

template <class Enum, int... numbers> inline constexpr const char *spelling_of_values = spelling_of<any_value<Enum, numbers>...>();
#pragma GCC diagnostic pop

} // namespace oz::detail

#endif // OBJZONE_CXX_MACROS_HPP
