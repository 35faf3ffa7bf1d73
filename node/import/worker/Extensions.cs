namespace Imported;

/// <summary>The code that each stylesheet in Maps calls.</summary>
internal static class Extensions
{
    /// <summary>New objects for one run of a map, each with the namespace that the stylesheet knows it by.</summary>
    public static (string Namespace, object Code)[] Of(string map) => map switch
    {
        // The maps.
        _ => throw new ArgumentException($"the worker has no map named {map}"),
    };
}
